"""The shared suite, on Alfresco with everything open, and with REST alone."""

import pytest

from tests.connectors.conformance import Following, Locking, Versioning, Writing
from tests.connectors.conftest import Simulated


class TestStock(Writing, Following, Versioning, Locking):
    pass


class TestRestAlone(Writing, Versioning, Locking):
    @pytest.fixture
    async def system(self, server):
        connector = server.connect(tracking_secret=None, packages=False)
        await connector.prepare()
        return connector


class TestBehindAStrictProxy(Simulated, Writing, Versioning):
    @pytest.fixture
    async def system(self, server, faults):
        faults.tracking, faults.refuse_packages = "closed", True
        return server.connect()

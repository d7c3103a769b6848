import pytest

from tests.hosts.sites import open_site
from tests.kafka import Kafka


@pytest.fixture(scope="package")
def kafka(tmp_path_factory):
    with Kafka(tmp_path_factory.mktemp("kafka")) as cluster:
        yield cluster


@pytest.fixture(params=["embedded", "kafka"])
def brokers(request):
    return request.getfixturevalue("kafka").brokers if request.param == "kafka" else None


@pytest.fixture
async def site(tmp_path, brokers):
    """A deployment on each host in turn."""
    async with open_site(tmp_path, brokers) as opened:
        yield opened


@pytest.fixture
async def workers(tmp_path, kafka):
    """A deployment on Kafka."""
    async with open_site(tmp_path, kafka.brokers) as opened:
        yield opened

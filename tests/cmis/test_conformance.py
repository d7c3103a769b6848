"""The shared suite, on a real OpenCMIS InMemory. The change log that `Following` reads is a stand-in."""

from tests.connectors.conformance import Following, Writing


class TestCmis(Writing, Following):
    pass

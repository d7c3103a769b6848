"""What work costs in requests. Counts on virtual time do not depend on the machine."""

import pytest

from tests.sync.conftest import simulated_only

pytestmark = simulated_only
DOCUMENTS = 600


def requests_for(world, seconds, work=lambda: None):
    world.reset_counts()
    work()
    world.run(seconds)
    assert not world.host.busy
    return world.count("requests")


@pytest.fixture
def beyond_idling(world):
    """The requests that some work causes on each side, apart from the polls that go on anyway."""

    def measure(work):
        idle = requests_for(world, 10)
        return [busy - polls for busy, polls in zip(requests_for(world, 10, work), idle, strict=True)]

    world.settle()
    return measure


def test_a_new_document_costs_one_download_and_a_share_of_a_package(world, a, b, beyond_idling):
    source, target = beyond_idling(lambda: [a.file(f"{n % 6}/{n}.txt", b"%d" % n) for n in range(DOCUMENTS)])
    assert len(b.files()) == DOCUMENTS
    assert source <= 1.2 * DOCUMENTS and target <= 0.2 * DOCUMENTS


@pytest.mark.parametrize("edit", ["property", "permission", "later permission"])
def test_an_edit_sends_no_content_and_costs_three_requests_at_the_target(world, a, b, beyond_idling, edit):
    paths = [f"{number}.txt" for number in range(DOCUMENTS)]
    for path in paths:
        a.file(path)
        if edit == "later permission":
            a.permit(path, "GROUP_EVERYONE Consumer")
    world.settle()
    change = {
        "property": lambda path: a.set(path, title="new"),
        "permission": lambda path: a.permit(path, inherit=False),
        "later permission": lambda path: a.permit(path, inherit=False),
    }
    _, target = beyond_idling(lambda: [change[edit](path) for path in paths])
    assert world.count("downloads") == [0, 0]
    assert target <= 3.1 * DOCUMENTS
    world.sync()


def test_an_idle_route_makes_four_requests_a_second(world, a):
    a.file("plan.txt")
    world.sync()
    assert max(requests_for(world, 60)) <= 4.1 * 60

"""From a simulated repository to each stand-in, on virtual time."""

import httpx
import pytest

from bothways.agents.engine import Engine
from bothways.connectors.catalogue import Koha, Symphony
from bothways.routes import End, Route
from bothways.tables.state import Status
from tests.chains.catalogues import KohaStandIn, SymphonyStandIn
from tests.simulation.host import Host
from tests.sync.conftest import World, simulated_only

pytestmark = simulated_only
KINDS = {
    "koha": (Koha, KohaStandIn, {"client_id": "a", "client_secret": "pass-word"}),
    "symphony": (
        Symphony,
        SymphonyStandIn,
        {"client_id": "site-client", "user": "a", "password": "pass-word", "index": "GENERAL"},
    ),
}
RULES = {
    "include": {"aspect": "cm:dublincore"},
    "key_property": "cm:identifier",
    "mapping": [{"split": {"field": "cm:subject", "by": ";"}}],
    "marc": {
        "fields": [
            {"tag": "008", "positions": {0: "{node.modified|%y%m%d}", 35: "{cm:rights}"}},
            {"tag": "245", "subfields": {"a": "{cm:title}"}},
            {"tag": "650", "subfields": {"a": "{cm:subject}"}},
        ]
    },
}


class Library(World):
    def __init__(self, kind):
        super().__init__()
        self.kind, stand_in, self.login = KINDS[kind]
        self.catalogue, self.rules = stand_in(self.now), dict(RULES)

    def _launch(self):
        settings = self.kind.Settings(url="http://127.0.0.1", **self.login)
        self.connectors.append(target := self.kind("library", settings, self.now, httpx.MockTransport(self.catalogue)))
        ends = End(self.connect(self.a), self.top, False), End(target, "/")
        return Engine([Route("r", ends, self.kind.Rules(**self.rules))], self.now)

    def sync(self, seconds=5):
        """The writes that the catalogue has had."""
        self.run(seconds)
        self.settle()
        assert self.outstanding() == {}
        writes, self.catalogue.writes = self.catalogue.writes, []
        return writes


@pytest.fixture(params=KINDS)
def world(request):
    world = Library(request.param)
    world.a.folder()
    world.a.file("plain.txt")
    world.a.file("a.txt")
    world.a.set("a.txt", title="100% plan", subject="x; y")
    yield world
    world.close()


@pytest.fixture
def a(world):
    return world.a


@pytest.fixture
def catalogue(world):
    return world.catalogue


def test_a_record_is_made_once_and_its_key_written_back(world, a, catalogue):
    assert world.sync() == ["POST"]
    assert (a.get("a.txt", "identifier"), catalogue.texts("650")) == ("1", ["x", "y"])
    world.reset_counts()
    assert world.sync(20) == [] and world.count("writes")[0] == 0


def test_an_update_keeps_what_cataloguers_did_and_renews_the_login(world, a, catalogue):
    world.sync()
    fields = catalogue.records["1"]["fields"]
    fields[0][2][0][1] = "990101s1999" + "|" * 29
    fields[:] = [each for each in fields if each[0] != "245"] + [["245", "10", [["a", "Their title"]]]]
    fields += [["650", " 0", [["a", "theirs"]]], ["082", "04", [["a", "025"]]]]
    catalogue.tokens.clear()
    a.set("a.txt", subject="y; z", rights="fre")
    assert world.sync() == ["PUT"]
    assert sorted(catalogue.texts("650")) == ["theirs", "y", "z"]
    assert (catalogue.texts("245"), catalogue.texts("082"), catalogue.logins) == (["Their title"], ["025"], 2)
    assert catalogue.texts("008") == ["990101s1999" + "|" * 24 + "fre||"]
    a.set("a.txt", title="Ours")
    world.sync()
    assert catalogue.texts("245") == ["Ours"]


@pytest.mark.parametrize("lost", ["answer", "request"])
def test_a_lost_create_makes_one_record_even_across_a_crash_and_an_edit(world, a, catalogue, lost):
    catalogue.lose = [lost]
    while catalogue.lose:
        world.run(0.05)
    world.stop()
    a.set("a.txt", title="Other", subject="z")
    world.sync(200)
    assert (list(catalogue.records), a.get("a.txt", "identifier")) == (["1"], "1")
    assert (catalogue.texts("245"), catalogue.texts("650")) == (["Other"], ["z"])


def test_a_lost_update_leaves_no_stray_field(world, a, catalogue):
    world.sync()
    catalogue.lose = ["answer"]
    a.set("a.txt", subject="z")
    while catalogue.lose:
        world.run(0.05)
    world.stop()
    a.set("a.txt", subject="x; w")
    world.sync(20)
    assert sorted(catalogue.texts("650")) == ["w", "x"]


def test_lost_tables_make_no_second_record_and_a_copy_gets_its_own(world, a, catalogue):
    world.sync()
    world.stop()
    world.host = Host(world._launch)
    a.file("copy.txt")
    a.set("copy.txt", title="Copy", identifier="1")
    assert world.sync() == ["POST"]
    assert (a.get("copy.txt", "identifier"), catalogue.texts("245")) == ("2", ["100% plan"])


def test_a_record_is_hidden_and_shown_again(world, a, catalogue):
    world.sync()
    id = a.delete("a.txt")
    world.sync()
    assert catalogue.hidden()
    a.restore(id)
    world.sync()
    assert not catalogue.hidden()
    a.permit("a.txt", inherit=False)
    world.run(10)
    assert catalogue.hidden() and "export_restricted" in a.node("a.txt")["properties"]["bw:notice"]
    a.permit("a.txt")
    world.sync()
    assert (list(catalogue.records), catalogue.hidden()) == (["1"], False)


def test_withdrawing_can_delete(world, a, catalogue):
    world.rules["withdraw"] = "delete"
    world.sync()
    a.delete("a.txt")
    assert (world.sync(), catalogue.records) == (["DELETE"], {})


def test_an_outage_is_waited_out_and_a_refusal_is_shown_until_mended(world, a, catalogue):
    catalogue.down = catalogue.refuse = True
    world.run(40)
    assert not world.reasons(Status.PARKED)
    catalogue.down = False
    world.run(200)
    assert "Invalid record" in a.node("a.txt")["properties"]["bw:notice"]
    catalogue.refuse = False
    a.set("a.txt", title="Mended")
    assert world.sync() == ["POST"] and "bw:notice" not in a.node("a.txt")["properties"]


@pytest.mark.parametrize("world", ["koha"], indirect=True)
def test_a_lookalike_in_koha_is_parked_and_left_alone(world, catalogue):
    catalogue.add([["245", "00", [["a", "100% plan"]]]])
    world.run(10)
    assert "duplicate of record 1" in world.reasons(Status.PARKED)[0] and catalogue.texts("650") == []


@pytest.mark.parametrize("world", ["symphony"], indirect=True)
def test_a_record_in_use_is_waited_for(world, a, catalogue):
    world.sync()
    catalogue.in_use = True
    a.set("a.txt", title="New")
    world.run(30)
    assert "has the record open" in world.reasons(Status.WAITING)[0]
    catalogue.in_use = False
    world.sync(70)
    assert catalogue.texts("245") == ["New"]


def test_the_key_and_errors_are_written_back_unless_the_route_says_not_to(world, a, catalogue):
    del world.rules["key_property"]
    catalogue.refuse = True
    world.run(20)
    assert "Invalid record" in a.node("a.txt")["properties"]["bw:notice"]
    catalogue.refuse = False
    a.set("a.txt", title="Mended")
    assert world.sync() == ["POST"] and a.node("a.txt")["properties"]["bw:catalogueKey"] == "1"
    world.stop()
    world.rules["write_back"] = False
    a.file("b.txt")
    a.set("b.txt", title="Other", subject="x")
    world.reset_counts()
    assert world.sync(20) == ["POST"] and world.count("writes")[0] == 0


@pytest.mark.parametrize("change", ["edit", "delete"])
def test_another_record_under_our_key_is_left_alone(world, a, catalogue, change):
    world.rules["withdraw"] = "delete"
    world.sync()
    catalogue.records["1"]["fields"] = [["245", "00", [["a", "A novel"]]]]
    a.set("a.txt", title="New") if change == "edit" else a.delete("a.txt")
    assert (world.sync(), catalogue.texts("245")) == (["POST"] if change == "edit" else [], ["A novel"])


def test_a_record_that_has_lost_its_035_is_still_ours(world, a, catalogue):
    world.sync()
    catalogue.records["1"]["fields"] = [each for each in catalogue.records["1"]["fields"] if each[0] != "035"]
    a.set("a.txt", title="New")
    assert (world.sync(), len(catalogue.texts("035"))) == (["PUT"], 1)

"""The change feed, models and property values."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.simulator.core.model_xml import read_model, write_model
from bothways.simulator.core.stock import stock_dictionary
from bothways.simulator.core.times import feed_time, parse_time, rest_time

from .client import CM, FEED, permissions

MODEL = """<model name="x:model" xmlns="http://www.alfresco.org/model/dictionary/1.0">
<imports><import uri="http://www.alfresco.org/model/dictionary/1.0" prefix="data"/></imports>
<namespaces><namespace uri="urn:x" prefix="x"/></namespaces>
<aspects><aspect name="x:values"><properties>{}</properties></aspect></aspects></model>"""
INSTALL = {"relativePath": "Data Dictionary/Models", "nodeType": "cm:dictionaryModel", "cm:modelActive": "true"}


def install(admin, kind):
    xml = MODEL.format(f'<property name="x:value"><type>data:{kind}</type></property>')
    return admin.file("x.xml", "-root-", xml.encode(), **INSTALL)


def test_a_node_leaves_its_old_transaction_which_is_then_not_listed(admin):
    node = admin.file("a", versioningEnabled="false")
    first = admin.rows()[node]["txnId"]
    admin.edit(node, title="T")
    listed = [txn["id"] for txn in admin.ok("GET", FEED + "/transactions")["transactions"]]
    assert first not in listed
    assert admin.rows()[node]["txnId"] in listed


def test_a_tombstone_shows_the_old_id_until_the_feed_is_purged(admin, sim):
    node = admin.file("a")
    dbid = admin.rows()[node]["id"]
    admin.ok("DELETE", f"/nodes/{node}")
    assert (admin.rows()[node]["id"], admin.rows()[node]["status"]) == (dbid, "d")
    sim.purge_feed()
    assert node not in admin.rows()
    assert admin.rows("archive")[node]["status"] == "u"


def test_a_later_permission_edit_makes_a_change_set_and_no_transaction(admin, clock):
    folder = admin.folder("f", permissions=permissions(("guest", "Consumer")))
    node = admin.file("a", folder)
    rows = admin.rows()
    clock.now += 5
    admin.ok("PUT", f"/nodes/{folder}", json={"permissions": permissions(("guest", "Editor", "DENIED"))})
    assert admin.rows() == rows
    [change] = admin.ok("GET", FEED + "/aclchangesets", params={"fromTime": int(clock.now * 1000)})["aclChangeSets"]
    changed = admin.ok("POST", FEED + "/acls", json={"aclChangeSetIds": [change["id"]]})["acls"]
    assert [acl["id"] for acl in changed] == [rows[folder]["aclId"], rows[node]["aclId"]]
    [read] = admin.ok("POST", FEED + "/aclsReaders", json={"aclIds": [rows[node]["aclId"]]})["aclsReaders"]
    assert (read["readers"], read["denied"]) == ([], ["guest"])


def test_metadata_has_what_was_asked_for(admin):
    folder = admin.folder("1 a")
    node = admin.file("b", folder)
    whole = admin.metadata(folder)
    assert whole["childIds"] == [admin.rows()[node]["id"]]
    assert whole["paths"][0]["path"].endswith(f"/{CM}_x0031__x0020_a")
    parts = "NodeRef TxnId Owner Type Properties Aspects Paths ParentAssociations ChildAssociations ChildIds"
    bare = admin.metadata(folder, **{f"include{part}": False for part in parts.split()})
    assert {key for key, value in bare.items() if value} == {"id", "aclId"}


@pytest.mark.parametrize(
    ("kind", "sent", "over_rest", "in_feed"),
    [
        ("int", 2**31, -(2**31), "-2147483648"),
        ("float", 1.23456789012, 1.2345679, "1.2345679"),
        ("double", 1e10, 1e10, "1.0E10"),
        ("double", "NaN", "NaN", "NaN"),
        ("boolean", "yes", False, "false"),
        ("date", "1500-01-01T00:00:00Z", "1500-01-01T00:00:00.000+0000", "1500-01-10T00:00:00.000Z"),
        ("date", "1500-02-29T00:00:00Z", "1500-02-29T00:00:00.000+0000", "1500-03-10T00:00:00.000Z"),
        ("mltext", "é", "é", [{"locale": "en_", "value": "é"}]),
    ],
)
def test_values_are_converted_as_in_java(admin, kind, sent, over_rest, in_feed):
    install(admin, kind)
    node = admin.folder("f", properties={"x:value": sent})
    assert admin.node(node)["properties"]["x:value"] == over_rest
    assert admin.metadata(node)["properties"]["{urn:x}value"] == in_feed


def test_a_quote_in_an_untyped_list_makes_the_feed_invalid(admin):
    install(admin, "any")
    node = admin.folder("f", properties={"x:value": ['a"b']})
    with pytest.raises(json.JSONDecodeError):
        admin.metadata(node)
    assert admin.metadata(node, includeProperties=False)["type"] == "cm:folder"


def test_a_model_cannot_go_while_it_is_in_use(admin):
    model = install(admin, "text")
    node = admin.folder("f", properties={"x:value": "v"})
    assert admin.status("DELETE", f"/nodes/{model}") == 500
    admin.ok("DELETE", f"/nodes/{node}?permanent=true")
    admin.ok("DELETE", f"/nodes/{model}")
    assert admin.status("GET", "/aspects/x:values") == 404


def test_the_stock_models_read_back_from_the_xml_that_is_served():
    dictionary = stock_dictionary()
    for model in dictionary.models.values():
        again = read_model(write_model(model, dictionary), dictionary)
        assert {cls.name: cls for cls in again.classes} == {cls.name: cls for cls in model.classes}


@settings(derandomize=True, deadline=None)
@given(st.integers(parse_time("0001-01-01T00:00:00Z"), parse_time("9999-12-31T23:59:59Z")))
def test_times_survive_rest_and_the_feed_differs_only_before_1582(ms):
    assert parse_time(rest_time(ms)) == ms
    assert rest_time(ms)[:23] == feed_time(ms)[:23] or ms < parse_time("1582-10-15T00:00:00Z")

"""REST v1, where Alfresco is awkward."""

import pytest

from .client import PRIVATE, SERVICE, STORE, import_action, package, packaged_file, permissions

QUEUE = SERVICE + "/api/actionQueue"
GUARD = {"lifetime": "EPHEMERAL", "timeToExpire": 30}


@pytest.mark.parametrize(("name", "status"), [("PLAN", 409), ("a|b", 422), ("dot.", 422), ("", 400), ("a\0", 409)])
def test_bad_names_are_refused(admin, name, status):
    admin.folder("Plan")
    assert admin.status("POST", "/nodes/-shared-/children", json={"name": name, "nodeType": "cm:folder"}) == status


def test_a_listing_follows_every_change_and_every_undone_change(admin):
    folder = admin.folder("f")
    node = admin.file("b", folder)
    assert admin.names(folder) == ["b"]
    admin.file("C", folder)
    admin.folder("z", folder)
    assert admin.names(folder) == ["z", "b", "C"]
    admin.ok("PUT", f"/nodes/{node}", json={"name": "d"})
    assert admin.status("PUT", f"/nodes/{node}", json={"name": "a", "permissions": permissions(("x", "y"))}) == 400
    assert admin.names(folder) == ["z", "C", "d"]


def test_every_edit_moves_modified_even_on_a_clock_that_stands_still(admin):
    node = admin.file("a")
    times = [admin.edit(node, title=title)["modifiedAt"] for title in ("1", "2", "2")]
    assert times[0] < times[1] == times[2]


def test_a_parent_follows_its_children_at_most_once_a_second(admin, clock):
    folder = admin.folder("f")
    made = admin.node(folder)["modifiedAt"]
    admin.file("a", folder)
    assert admin.node(folder)["modifiedAt"] == made
    clock.now += 1
    child = admin.file("b", folder)
    assert admin.node(folder)["modifiedAt"] > made
    assert admin.rows()[folder]["txnId"] > admin.rows()[child]["txnId"]


def test_a_revert_takes_away_later_aspects_and_keeps_counting(admin):
    node = admin.file("a.txt", content=b"one")
    admin.edit(node, author="Ann")
    admin.ok("PUT", f"/nodes/{node}/content?majorVersion=true", content=b"two")
    admin.ok("POST", f"/nodes/{node}/versions/1.0/revert", json={})
    assert admin.labels(node) == ["2.1", "2.0", "1.0"]
    assert "cm:author" not in admin.node(node)["aspectNames"]
    assert admin.send("GET", f"/nodes/{node}/content").content == b"one"


def test_an_ephemeral_lock_stops_others_and_expires_without_trace(admin, clock):
    ann = admin.person("ann")
    node = ann.file("a")
    before = admin.node(node), admin.rows()[node]
    admin.ok("POST", f"/nodes/{node}/lock", json=GUARD)
    assert ann.status("PUT", f"/nodes/{node}/content", content=b"late") == 409
    clock.now += 30
    assert (admin.node(node), admin.rows()[node]) == before
    assert ann.status("PUT", f"/nodes/{node}/content", content=b"next") == 200


def test_a_lock_written_under_an_ephemeral_one_shows_when_that_ends(admin):
    node = admin.file("a")
    admin.ok("POST", f"/nodes/{node}/lock", json=GUARD)
    assert admin.edit(node, lockOwner="ann", lockType="WRITE_LOCK")["properties"]["cm:lockOwner"]["id"] == "admin"
    assert admin.ok("POST", f"/nodes/{node}/unlock")["properties"]["cm:lockOwner"]["id"] == "ann"
    assert admin.status("DELETE", f"/nodes/{node}") == 409


def test_a_check_in_is_a_version_and_leaves_the_owner_alone(admin):
    node, share = admin.file("a.txt"), SERVICE + "/slingshot/doclib/action/{}/node/workspace/SpacesStore/{}"
    draft = admin.ok("POST", share.format("checkout", node), json={})["results"][0]["nodeRef"].removeprefix(STORE)
    admin.edit(draft, title="New")
    admin.ok("POST", share.format("checkin", draft), json={})
    assert admin.node(node)["properties"] == {"cm:title": "New", "cm:versionLabel": "1.1", "cm:versionType": "MINOR"}
    assert admin.names("-shared-") == ["a.txt"]


def test_a_groups_denial_beats_its_members_grant_but_not_the_owner(admin, sim):
    ann = admin.person("ann")
    admin.ok("POST", "/groups", json={"id": "team"})
    admin.ok("POST", "/groups/GROUP_team/members", json={"id": "ann", "memberType": "PERSON"})
    node = admin.folder("f", permissions=permissions(("ann", "Editor"), ("GROUP_team", "Consumer", "DENIED")))
    assert (ann.status("GET", f"/nodes/{node}"), sim.view.node(node).readers) == (403, ["admin"])
    admin.edit(node, owner="ann")
    assert (ann.status("GET", f"/nodes/{node}"), sim.view.node(node).readers) == (200, ["admin", "ann"])


def test_a_restore_keeps_permissions_and_history_but_no_association(admin, sim):
    folder = admin.folder("f", permissions=permissions(("guest", "Consumer")))
    node, other = admin.file("a", folder), admin.file("b")
    admin.ok("POST", f"/nodes/{node}/targets", json={"targetId": other, "assocType": "cm:references"})
    before = admin.node(node, "permissions")
    admin.ok("DELETE", f"/nodes/{folder}")
    assert [[view.name for view in top.walk()] for top in sim.view.trashcan()] == [["f", "a"]]
    admin.ok("POST", f"/deleted-nodes/{folder}/restore")
    assert admin.node(node, "permissions") == before
    assert (admin.labels(node), admin.ok("GET", f"/nodes/{node}/targets")) == (["1.0"], [])


def test_a_package_keeps_authors_and_labels_and_is_all_or_nothing(admin):
    folder = admin.folder("to")
    sent = "<cm:creator>ann</cm:creator><cm:versionLabel>4.2</cm:versionLabel>"
    staged = admin.file("p.acp", content=package(packaged_file("a", sent, "<cm:versionable/>")))
    admin.ok("POST", QUEUE, json=import_action(staged, folder))
    [made] = admin.ok("GET", f"/nodes/{folder}/children")
    assert (made["createdByUser"]["id"], admin.labels(made["id"])) == ("ann", ["4.2"])
    admin.ok("PUT", f"/nodes/{staged}/content", content=package(packaged_file("b") + packaged_file("A")))
    assert admin.status("POST", QUEUE, json=import_action(staged, folder)) == 500
    assert admin.names(folder) == ["a"]


def test_a_package_that_is_not_named_acp_is_unzipped(admin):
    folder = admin.folder("to")
    admin.ok("POST", QUEUE, json=import_action(admin.file("p.zip", content=package(packaged_file("a"))), folder))
    assert admin.names(folder) == ["files", "index.xml"]


def test_a_rule_runs_after_the_answer_and_only_where_its_condition_holds(admin):
    inbox, filed = admin.folder("inbox"), admin.folder("filed")
    rule = {
        "name": "file",
        "isEnabled": True,
        "conditions": {"simpleConditions": [{"field": "cm:name", "comparator": "ends", "parameter": ".txt"}]},
        "actions": [{"actionDefinitionId": "move", "params": {"destination-folder": filed}}],
    }
    admin.ok("POST", f"{PRIVATE}/nodes/{inbox}/rule-sets/-default-/rules", json=rule)
    admin.file("b.pdf", inbox)
    assert admin.ok("POST", f"/nodes/{inbox}/children", files={"filedata": ("a.txt", b"x")})["parentId"] == inbox
    assert (admin.names(inbox), admin.names(filed)) == (["b.pdf"], ["a.txt"])


def test_a_linked_folder_runs_the_rules_until_the_last_is_deleted(admin):
    owner, linked = admin.folder("owner"), admin.folder("linked")
    rules = f"{PRIVATE}/nodes/{owner}/rule-sets/-default-/rules"
    action = {"actionDefinitionId": "add-features", "params": {"aspect-name": "cm:author"}}
    rule = admin.ok("POST", rules, json={"name": "mark", "isEnabled": True, "actions": [action]})
    admin.ok("POST", f"{PRIVATE}/nodes/{linked}/rule-set-links", json={"id": owner})
    assert "cm:author" in admin.node(admin.file("a", linked))["aspectNames"]
    admin.ok("DELETE", f"{rules}/{rule['id']}")
    assert admin.node(linked)["aspectNames"] == admin.node(owner)["aspectNames"] == ["cm:auditable"]


def test_a_private_site_opens_to_members_and_keeps_its_name_in_the_trashcan(admin):
    ann, site = admin.person("ann"), {"id": "plans", "title": "Plans", "visibility": "PRIVATE"}
    guid = admin.ok("POST", "/sites", json=site)["guid"]
    assert ann.status("GET", "/sites/plans") == 404
    admin.ok("POST", "/sites/plans/members", json={"id": "ann", "role": "SiteConsumer"})
    assert ann.names(guid) == ["documentLibrary"]
    admin.ok("DELETE", "/sites/plans")
    assert admin.status("POST", "/sites", json=site) == 409
    admin.ok("DELETE", f"/deleted-nodes/{guid}")
    assert admin.status("POST", "/sites", json=site) == 201


def test_tags_and_comments_go_with_their_aspects(admin):
    node = admin.file("a", versioningEnabled="false")
    admin.ok("POST", f"/nodes/{node}/tags", json={"tag": "Red"})
    comment = admin.ok("POST", f"/nodes/{node}/comments", json={"content": "Hello"})["id"]
    assert [tag["tag"] for tag in admin.ok("GET", f"/nodes/{node}/tags")] == ["red"]
    admin.ok("PUT", f"/nodes/{node}", json={"aspectNames": []})
    assert (admin.ok("GET", f"/nodes/{node}/tags"), admin.status("GET", f"/nodes/{comment}")) == ([], 404)

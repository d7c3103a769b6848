"""Associations, tags, categories, comments, rules and links. These run on a real server too."""

import uuid
from dataclasses import replace

import pytest

from bothways.errors import Rejected, Stale
from bothways.nodes import Association, Entry, Permissions, Ref
from tests.connectors.conformance import document, drain, folder, make
from tests.connectors.conftest import COLLEAGUE, Simulated

TITLED = {"actionDefinitionId": "add-features", "params": {"aspect-name": "cm:titled"}}


def rules(node):
    return f"/private/nodes/{node.id}/rule-sets/-default-/rules"


async def assert_shown(server, system, cursor, node, **expected):
    """The feed reports the node, not as an echo of `node`, and every way of reading it agrees. Returns it."""
    change = (await drain(system, cursor))[0][node.id]
    if change.node:
        assert not change.node.partial or change.node.revision is None or change.node.revision != node.revision
    now = await system.get(node.id, change.node and change.node.handle)
    for read in (
        now,
        await server.connect(tracking_secret=None).get(node.id),
        await system.child(now.parent, now.name),
    ):
        assert not read.partial
        assert {name: getattr(read, name) for name in expected} == expected
    return now


async def write(server, system, node, **fields):
    cursor = (await system.poll(None)).cursor
    async with system.guard(node) as held:
        assert (held.associations, held.extras) == (node.associations, node.extras)
        written = await system.update(held, replace(held, **fields))
    assert {name: getattr(written, name) for name in fields} == fields
    return await assert_shown(server, system, cursor, node, **fields)


@pytest.fixture
def category(server):
    name = f"bothways-test-{uuid.uuid4().hex[:8]}"
    yield name
    for item in server.call("GET", "/categories/-root-/subcategories", params={"maxItems": 1000})["list"]["entries"]:
        if item["entry"]["name"] == name:
            server.call("DELETE", f"/categories/{item['entry']['id']}")


async def test_peers_and_secondary_parents(server, system, root):
    node, other = await make(system, document(root, "a")), await make(system, document(root, "b"))
    also = await make(system, folder(root, "also"))
    links = [Association(kind, other.id) for kind in ("cm:references", "cm:attachments")]
    links.append(Association("cm:contains", also.id, parent=True))
    for kept in (links, links[1:], links[1:2], []):
        node = await write(server, system, node, associations=frozenset(kept))


async def test_a_copy_is_not_associated_with_its_original(server, system, root):
    made = await make(system, document(root, "a"))
    copy = server.call("POST", f"/nodes/{made.id}/copy", json={"targetParentId": root.id, "name": "b"})["id"]
    assert (await system.get(copy)).associations == frozenset()


async def test_an_association_that_cannot_be_made_stops_no_other(system, root):
    node, gone, other = [await make(system, document(root, name)) for name in ("a", "gone", "other")]
    full = await make(system, folder(root, "full"))
    await make(system, document(full, "A"))
    await system.trash(gone)
    good = Association("cm:references", other.id)
    for bad, error, message in [
        (Association("cm:attachments", gone.id), Stale, "gone"),
        (Association("cm:contains", full.id, True), Rejected, "cannot also be filed"),
        (Association("cm:nothing", other.id), Rejected, "lacks the association cm:nothing"),
    ]:
        with pytest.raises(error, match=message):
            await system.update(node, replace(node, associations=frozenset({bad, good}), stamps={}))
        now = await system.get(node.id)
        assert (now.associations, now.stamps) == ({good}, node.stamps)


async def test_an_assignee_goes_by_name(server, system, root):
    item = await make(system, document(root, "item", b"", type="dl:todoList"), b"")
    item = await write(server, system, item, extras={"person/dl:assignee/bothways-test-stranger": True})
    assert item.associations == frozenset()
    await write(server, system, item, extras={})


async def test_tags_and_categories(server, system, root, category):
    node = await make(system, document(root, "a.txt", label="1.0"))
    names = ["tag/bothways-test", "tag/bothways é", f"category/{category}", f"category/{category}/Maps & é/Old"]
    for kept in (names, names[1::2], []):
        node = await write(server, system, node, extras=dict.fromkeys(kept, True))
    assert node.label == "1.0"


async def test_a_forum_syncs_and_comments_are_no_nodes(server, system, root):
    cursor = (await system.poll(None)).cursor
    properties, aspects = {"st:componentId": "discussions"}, frozenset({"st:siteContainer"})
    forum = await make(system, folder(root, "discussions", properties=properties, aspects=aspects))
    topic = await make(system, folder(forum, "post-1", type="fm:topic"))
    post = await make(system, document(topic, "post-1", type="fm:post"))
    comment = server.call("POST", f"/nodes/{forum.id}/comments", json={"content": "Hello"})["id"]
    changes, _ = await drain(system, cursor)
    below = {id for id, change in changes.items() if change.node and root.id in change.node.ancestors}
    assert below == {forum.id, topic.id, post.id}
    for reader in (system, server.connect(tracking_secret=None)):
        assert [node.id async for node in reader.children(forum)] == [topic.id]
        assert [node.id async for node in reader.children(topic)] == [post.id]
        assert await reader.get(comment) is None
    await write(server, system, await system.get(topic.id), extras={"tag/bothways-test": True})


async def test_a_comment_keeps_its_author_and_its_name(server, system, root):
    colleague, access = server.colleague(), Permissions(True, frozenset({Entry(COLLEAGUE, "Collaborator", True)}))
    node = await make(system, document(root, "a", permissions=access))
    copy, path = await make(system, document(root, "b", permissions=access)), f"/nodes/{node.id}/comments"
    id = server.call("POST", path, user=colleague, json={"content": "<p><b>é</b> &amp; more</p>"})["id"]
    node = await system.get(node.id)
    [(key, value)] = node.extras.items()
    assert (key, value["author"], value["text"]) == (
        f"comment/{id}",
        f"Test ({COLLEAGUE})",
        "<p><b>é</b> &amp; more</p>",
    )
    odd = {"comment/second": {"author": '<O\'Neil> & "Co" (o@example.org)', "time": value["time"] + 1, "text": "Hi"}}
    await system.update(copy, replace(copy, extras=odd | node.extras))
    copy = await system.update(copy, replace(copy, extras=odd | node.extras))  # as after a lost answer
    assert copy.extras == odd | node.extras
    shown = [item["entry"]["content"] for item in server.call("GET", f"/nodes/{copy.id}/comments")["list"]["entries"]]
    assert (len(shown), "<O'Neil>" in shown[0], COLLEAGUE in shown[1]) == (2, False, True)

    server.call("POST", f"/nodes/{copy.id}/comments", user=colleague, json={"content": shown[1] + " pasted"})
    assert (await system.get(copy.id)).extras[key] == value

    cursor = (await system.poll(None)).cursor
    server.call("PUT", f"{path}/{id}", user=colleague, json={"content": "edited"})
    node = await assert_shown(server, system, cursor, node, extras={key: value | {"text": "edited"}})
    node = await write(server, system, node, extras={key: value | {"text": "again"}})
    assert server.call("GET", path)["list"]["entries"][0]["entry"]["content"] == "again"
    await write(server, system, node, extras={})


async def test_rules_read_back_whole_and_in_order(server, system, root, category):
    source, target, filed = [await make(system, folder(root, name)) for name in ("source", "target", "filed")]
    id = server.call("POST", "/categories/-root-/subcategories", json={"name": category})["id"]
    conditions = [
        {"field": "cm:name", "comparator": "ends", "parameter": ".txt"},
        {"field": "category", "comparator": "equals", "parameter": id},
    ]
    move = {"actionDefinitionId": "move", "params": {"destination-folder": filed.id}}
    bodies = [
        {"name": "z", "isEnabled": True, "actions": [move], "conditions": {"simpleConditions": conditions}},
        {"name": "a", "isInheritable": True, "triggers": ["update", "inbound"], "actions": [TITLED]},
        {"name": "a", "description": "Another", "actions": [TITLED, move]},
    ]
    ids = [server.call("POST", rules(source), json=body)["id"] for body in bodies]
    source = await system.get(source.id)
    extras = dict(source.extras)
    assert extras["rules/order"] == ("rule/z", "rule/a", "rule/a+")
    assert extras["rule/z"]["actions"][0]["params"] == {"destination-folder": Ref(filed.id)}
    assert repr({"category": category}) in repr(extras["rule/z"]["conditions"])
    target = await write(server, system, target, extras=extras | {"rules/inherited": False})
    target = await write(server, system, target, extras=extras | {"rules/order": ("rule/a", "rule/z", "rule/a+")})
    target = await write(server, system, target, extras={"rule/z": extras["rule/z"] | {"isEnabled": False}})
    target = await write(server, system, target, extras={"rules/linked": Ref(source.id)})
    with pytest.raises(Rejected, match="linked"):
        await system.update(target, replace(target, extras={**target.extras, "rule/b": extras["rule/a"]}))
    await write(server, system, target, extras={})

    cursor = (await system.poll(None)).cursor
    server.call("DELETE", f"{rules(source)}/{ids[2]}")
    del extras["rule/a+"]
    source = await assert_shown(server, system, cursor, source, extras=extras | {"rules/order": ("rule/z", "rule/a")})
    cursor = (await system.poll(None)).cursor
    server.call("PUT", f"{rules(source)}/{ids[1]}", json=bodies[1] | {"description": "New"})
    edited = {**source.extras, "rule/a": extras["rule/a"] | {"description": "New"}}
    await assert_shown(server, system, cursor, source, extras=edited)


async def test_a_rule_that_must_not_run_twice_runs_only_where_it_was_made(server, system, root):
    source, target, filed = [await make(system, folder(root, name)) for name in ("source", "target", "filed")]
    copy = {"actionDefinitionId": "copy", "params": {"destination-folder": filed.id}}
    server.call("POST", rules(source), json={"name": "keep", "isEnabled": True, "actions": [copy]})
    source = await system.get(source.id)
    target = await write(server, system, target, extras=source.extras)
    edited = {"rule/keep": source.extras["rule/keep"] | {"description": "Keep a copy"}}
    for node, enabled in ((source, True), (target, False)):
        await write(server, system, node, extras=edited)
        assert server.call("GET", rules(node))["list"]["entries"][0]["entry"]["isEnabled"] is enabled


async def test_a_refused_rule_leaves_nothing_of_itself(server, system, root):
    node = await make(system, folder(root, "a"))
    bad = {"name": "bad", "actions": (TITLED, {"actionDefinitionId": "nonsense"})}
    with pytest.raises(Rejected, match="the rule 'bad'"):
        await system.update(node, replace(node, extras={"rule/bad": bad, "tag/bothways-test": True}))
    assert (await system.get(node.id)).extras == {"tag/bothways-test": True}
    with pytest.raises(Rejected, match="the kind rating"):
        await system.update(node, replace(node, extras={"rating/ann": 5}))


@pytest.mark.parametrize("packages", [True, False])
async def test_a_link_can_be_made_before_its_target(server, system, root, packages):
    writer, target = server.connect(packages=packages), await make(system, document(root, "a.txt"))
    sent = replace(folder(root, "Link to a.txt.url", type="app:filelink"), folder=False)
    link = await writer.create(sent, b"") or await system.child(root.id, sent.name)
    link = await write(server, system, link, properties={"cm:destination": Ref(target.id)})
    for reader in (system, server.connect(tracking_secret=None)):
        assert {(node.id, node.folder) async for node in reader.children(root)} == {
            (link.id, False),
            (target.id, False),
        }
    await system.trash(link)
    assert await system.get(link.id) is None


async def test_the_model_names_what_syncs(system):
    model = await system.model()
    assert model.namespaces["cm"] == "http://www.alfresco.org/model/content/1.0"
    names = model.types | model.aspects | model.properties | model.associations
    assert names >= {"app:filelink", "st:site", "cm:titled", "cm:title", "cm:references"}
    assert names.isdisjoint({"cm:thumbnail", "cm:lockable", "cm:lockOwner", "cm:original"})


class TestCost(Simulated):
    async def test_a_plain_node_takes_no_request_for_facets(self, server, system, root):
        cursor = (await system.poll(None)).cursor
        await system.create(document(root, "a.txt"), b"text")
        server.simulator.reset_stats()
        [node] = [
            each.node for each in (await drain(system, cursor))[0].values() if each.node and each.node.content.size
        ]
        async with system.guard(await system.get(node.id, node.handle)) as held:
            await system.update(held, replace(held, name="b.txt"))
        calls = {name for name in server.simulator.stats["by_call"] if "/solr/" not in name}
        assert (node.partial, calls) == (False, {"POST /nodes/{id}/lock", "PUT /nodes/{id}", "POST /nodes/{id}/unlock"})

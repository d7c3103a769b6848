"""Each user finds what the repository lets them read, and nothing gives away the rest."""

import random
from urllib.parse import quote

import pytest

from bothways.search.queries import BadQuery, Query
from tests.indexing.conftest import REAL

ROLES = "Consumer", "Collaborator", "Read", "Write", "ReadPermissions"


def person(site, name, administrator=False):
    """Names differ from test to test, since a real server keeps its accounts."""
    return site.a.as_user(f"{name}{site.name}", administrator)


def group(site, name, *members):
    id = site.a.call("POST", "/groups", json={"id": f"GROUP_{name}{site.name}"})["id"]
    for member in members:
        kind = "GROUP" if member.startswith("GROUP_") else "PERSON"
        site.a.call("POST", f"/groups/{quote(id, safe='')}/members", json={"id": member, "memberType": kind})
    return id


def permit(a, path, entries, inherit=True):
    local = [{"authorityId": who, "name": role, "accessStatus": status} for who, role, status in entries]
    a.update(path, permissions={"isInheritanceEnabled": inherit, "locallySet": local})


@pytest.mark.parametrize("seed", range(3))
async def test_a_search_finds_what_the_repository_lets_a_user_read(site, seed):
    a, draw = site.a, random.Random(seed)
    if seed == 2 and not REAL:
        site.source["tracking_secret"] = None  # each document then carries its own readers
    users = [person(site, name) for name in ("ann", "Bob", "zoë.o'neil@x")] + [person(site, "root", True)]
    names, groups = [user.login["user"] for user in users], []
    for name in ("sales", "a, b", "{!x} ${y:z}", "all"):
        groups.append(group(site, name, *draw.sample(names + groups, 2)))
    # To the repository an owner or administrator may always read. A plain user in the same groups shows a deny.
    paths = [""]
    permit(a, "", [("GROUP_EVERYONE", "Contributor", "ALLOWED")], inherit=False)
    ids = {}
    for number in range(25):
        parent = draw.choice([path for path in paths if not path.endswith(".txt")])
        paths.append(path := f"{parent}/{number}".lstrip("/") + draw.choice(["", ".txt"]))
        ids[path] = (a.file if path.endswith(".txt") else a.folder)(path)
    local, owners = {"": ([("GROUP_EVERYONE", "Contributor", "ALLOWED")], False)}, {}

    def denied(path, authorities):
        """By the nearest entry that speaks of reading, for any of the authorities."""
        verdicts = {}
        while True:
            entries, inherit = local.get(path, ([], True))
            for who, role, status in entries:
                if role in ROLES[:3]:
                    verdicts.setdefault(who, status)
            if not inherit:
                return any(verdicts.get(who) == "DENIED" for who in authorities)
            path = path.rpartition("/")[0]

    seen = set()
    for _ in range(3):
        for path in draw.sample(paths[1:], 8):
            chosen = draw.sample([*names, *groups, "GROUP_EVERYONE"], draw.randint(0, 3))
            entries = [(who, draw.choice(ROLES), draw.choice(["ALLOWED"] * 3 + ["DENIED"])) for who in chosen]
            local[path] = entries, draw.random() < 0.6
            permit(a, path, *local[path])
        for path in draw.sample(paths[1:], 4):
            owners[path] = draw.choice(names)
            a.update(path, properties={"cm:owner": owners[path]})
        await site.sync()
        for name, user in zip(names, users, strict=True):
            authorities = {name, *(each["id"] for each in user.call("GET", "/people/-me-/groups"))}
            readable = {path for path, id in ids.items() if user.send("GET", f"/nodes/{id}").is_success}
            privileged = readable if name == names[-1] else {path for path in owners if owners[path] == name}
            expected = {path for path in readable if not (path in privileged and denied(path, authorities))}
            assert {hit["node"] for hit in (await site.search(name)).hits} == {ids[path] for path in expected}
            seen |= {(path in readable, path in expected) for path in ids}
    assert len(seen) == 3, "the seed must give readable nodes, hidden ones, and a deny that binds an owner"
    for id in groups:
        a.call("DELETE", f"/groups/{quote(id, safe='')}")
    a.call("DELETE", f"/groups/GROUP_ALFRESCO_ADMINISTRATORS/members/{names[-1]}")


async def test_changing_existing_permissions_rewrites_no_document(site):
    a, ann = site.a, person(site, "ann").login["user"]
    a.file("Plans/Old/c.txt")
    a.permit("Plans", f"{ann} Consumer", inherit=False)
    await site.sync()
    assert await site.found(ann) == ["Plans", "Plans/Old", "Plans/Old/c.txt"]
    before = site.stored()
    a.permit("Plans", f"{ann} ReadPermissions", inherit=False)
    await site.sync()
    assert await site.found(ann) == []
    assert site.stored() == before


async def test_facets_highlights_paths_and_pages_reveal_nothing_hidden(site):
    a, ann = site.a, person(site, "ann").login["user"]
    for number in range(5):
        a.file(f"Layoffs/open {number}.txt", **{"cm:author": "Open", "cm:title": "<b>plan</b> for all"})
        a.file(f"Layoffs/shut {number}.txt", **{"cm:author": "Secret", "cm:title": "plan to close"})
        a.permit(f"Layoffs/open {number}.txt", f"{ann} Consumer")
    a.permit("Layoffs", inherit=False)
    await site.sync()
    pages = [await site.search(ann, "plan", facet=["author"], rows=2, start=start) for start in (0, 2, 4)]
    assert sorted(hit["path"] for page in pages for hit in page.hits) == [f"/…/open {n}.txt" for n in range(5)]
    assert pages[0].total == 5 and pages[0].facets == {"author": {"Open": 5}}
    assert pages[0].hits[0]["highlights"] == {"title": ["&lt;b&gt;<em>plan</em>&lt;&#x2F;b&gt; for all"]}
    assert not any(word in str(pages) for word in ("Secret", "close", "Layoffs", "GROUP_"))
    for text in ("{!lucene}*:*", "*:*", "* OR author:Secret", '_query_:"{!lucene}*:*"', "${s_deny:x} OR plan", '"(\\'):
        assert "shut" not in str(await site.search(ann, text))
    assert await site.found(ann, "readers:*") == []
    for question in (
        {"facet": ["readers"]},
        {"facet": ["{!ex=all}author"]},
        {"where": ["path=/Layoffs"]},
        {"fq": "*:*"},
    ):
        with pytest.raises(BadQuery):
            await site.search(ann, **question)


@pytest.mark.parametrize("name", ["nobody", "-me-", "..", "guest", "GROUP_EVERYONE", "admin/groups", " "])
async def test_a_name_that_is_no_user_finds_nothing(site, name):
    with pytest.raises(BadQuery, match="has no user"):
        await site.search(name)


async def test_a_document_whose_permissions_are_not_indexed_is_hidden_from_everyone(plain):
    plain.a.file("a.txt")
    await plain.sync()
    plain.solr.post("acls/update", {"delete": {"query": f'id:"{plain.stored()["a.txt"]["acl"]}"'}}, commit=True)
    assert await plain.found("admin") == await plain.found(None) == []


async def test_a_public_index_holds_only_what_everyone_may_read(site):
    a, site.index["acl_collection"] = site.a, None
    ann = person(site, "ann").login["user"]
    for path in ("open.txt", "Plans/b.txt", "Shut/c.txt", "Shut/notice.txt", "not ann.txt"):
        a.file(path)
    a.permit("", "GROUP_EVERYONE Consumer", inherit=False)
    a.permit("Plans", "GROUP_EVERYONE Consumer", inherit=False)
    a.permit("Shut", f"{ann} Consumer", inherit=False)
    a.permit("Shut/notice.txt", "GROUP_EVERYONE Consumer")
    a.permit("not ann.txt", f"{ann} Read DENIED")
    await site.sync()
    assert sorted(site.stored()) == await site.found(None) == ["Plans", "Plans/b.txt", "open.txt", "…/notice.txt"]
    a.permit("Plans", "GROUP_EVERYONE ReadPermissions", inherit=False)
    a.permit("Shut", "GROUP_EVERYONE Consumer", inherit=False)
    await site.sync()
    assert sorted(site.stored()) == ["Shut", "Shut/c.txt", "Shut/notice.txt", "open.txt"]
    assert await site.differences() == {}
    site.route["export_restricted"] = True
    await site.sync()
    assert len(site.stored()) == 7
    del site.route["export_restricted"]
    await site.sync()
    assert len(site.stored()) == 4


async def test_taking_the_acl_collection_away_publishes_nothing(plain):
    plain.a.file("shut.txt")
    plain.a.permit("shut.txt", inherit=False)
    await plain.sync()
    plain.index["acl_collection"] = None
    assert await plain.found(None) == []
    await plain.sync()
    assert plain.stored() == {}


@pytest.mark.parametrize("acls", ["acls", None])
async def test_a_parked_node_is_not_found_by_the_permissions_that_it_once_had(plain, acls):
    a, plain.index["acl_collection"] = plain.a, acls
    plain.route["include"] = {"range": {"cm:title": {"from": 1}}}
    a.file("a.txt", **{"cm:title": "2"})
    a.permit("", "GROUP_EVERYONE Consumer", inherit=False)
    await plain.sync()
    assert await plain.found(None) == ["a.txt"]
    a.set("a.txt", title="no number")  # the filter cannot judge it
    a.permit("a.txt", inherit=False)
    await plain.sync("needs attention")
    assert plain.stored() == {}
    a.set("a.txt", title="3")
    a.permit("a.txt")
    await plain.sync()
    assert await plain.found(None) == ["a.txt"]


async def test_what_a_renamed_route_left_behind_is_reported_and_not_found(plain):
    plain.own_collections()
    plain.a.file("a.txt")
    plain.a.permit("a.txt", "GROUP_EVERYONE Consumer", inherit=False)
    await plain.sync()
    plain.a.permit("a.txt", inherit=False)
    plain.more["systems"][plain.name], old, plain.name = plain.source, plain.name, "renamed"
    await plain.sync()
    async with plain.searcher() as searcher:
        assert (await searcher.search(None, Query())).total == 0
        assert (await searcher.search(await searcher.person("admin"), Query())).total == 1
    said = (await plain.cli("check", status=None)).out
    assert f"of the route {old}," in " ".join(said.split())


async def test_punctuation_in_a_question_is_no_syntax(plain):
    plain.a.file("a.txt", **{"cm:title": "Why? Budget 2020/21 to 2021/22 (draft), NOT final"})
    plain.a.file("b.txt", **{"cm:title": "Budget gadget"})
    await plain.sync()
    for words in ("2020/21 to 2021/22", "why?", "budget NOT final", '"(draft), not"', "dra*", "budget -gadget"):
        assert await plain.found(q=words) == ["a.txt"], words
    for words in ("/bud.*/", "budgot~", "[a TO z]", "b?dget"):
        assert await plain.found(q=words) == [], words
    assert await plain.found(q="final OR gadget") == ["a.txt", "b.txt"]

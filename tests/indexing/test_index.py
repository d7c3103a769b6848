"""The index follows its source."""

import asyncio
from contextlib import aclosing

import pytest

from bothways.errors import ConfigError, Stale
from bothways.settings import load

TREE = ["Plans", "Plans/Old", "Plans/Old/c.txt", "Plans/b.txt", "a.txt"]


def fill(a):
    for path in ("a.txt", "Plans/b.txt", "Plans/Old/c.txt"):
        a.file(path)


async def test_adds_edits_renames_moves_and_deletes(site):
    a = site.a
    fill(a)
    await site.sync()
    assert await site.found() == TREE
    a.set("a.txt", title="Harbour survey")
    a.update("Plans", name="Ideas")
    await site.sync()
    assert await site.found(q="harbour") == ["a.txt"]
    assert sorted(site.stored()) == sorted(path.replace("Plans", "Ideas") for path in TREE)
    assert await site.found(under=a.id("Ideas/Old")) == ["Ideas/Old/c.txt"]
    a.folder("../")
    a.move("Ideas/Old", "../Old")
    deleted = a.delete("a.txt")
    await site.sync()
    assert sorted(site.stored()) == ["Ideas", "Ideas/b.txt"]
    a.restore(deleted)
    await site.sync()
    assert await site.found(q="harbour") == ["a.txt"]
    before = site.stored()
    await site.sync()
    assert site.stored() == before and await site.differences() == {}


async def test_a_late_write_beats_neither_a_newer_one_nor_a_delete(site):
    await site.sync()
    async with aclosing(load(site.file)) as config:
        writer = config.systems["search"].index.documents
        for number in range(6):  # on either shard
            id = f"late-{site.name}/{number}"
            await writer.put({"id": id, "text": "new"} if number % 2 else {"id": id, "deleted": "NOW"}, 20)
            with pytest.raises(Stale):
                await writer.put({"id": id, "text": "old"}, 10)
            assert (await writer.current(id)).get("text") == ("new" if number % 2 else None)


async def test_a_clock_that_went_back_does_not_freeze_a_document(plain):
    id = f"{plain.name}/{plain.a.file('a.txt')}"
    await plain.sync()
    plain.solr.post("docs/update", [{"id": id, "serial": 1 << 60}])
    plain.a.set("a.txt", title="Later")
    await plain.sync()
    assert await plain.found(q="later") == ["a.txt"]


async def test_one_rejected_document_is_parked_and_its_batch_lands(site):
    site.route["fields"] = {"summary": "cm:description"}
    for number in range(12):
        site.a.file(f"{number}.txt")
    await site.sync()
    for number in range(12):
        site.a.set(f"{number}.txt", description="é" * 17_000 if number == 5 else "fine")
    assert (await site.sync("needs attention")).parked == 1
    (reason,) = await site.troubles()
    assert reason.startswith("5.txt: search: ") and "summary" in reason
    assert len(await site.found(q="fine")) == len(await site.found()) == 11
    site.a.set("5.txt", description="fine")
    await site.sync()
    assert len(await site.found(q="fine")) == 12


async def test_verify_repair_mends_missing_stale_and_orphaned_documents_and_permissions(site):
    fill(site.a)
    await site.sync()
    stored, post = site.stored("*"), site.solr.post
    post("docs/update", {"delete": {"query": f'id:"{stored["a.txt"]["id"]}"'}})
    post("docs/update", [stored["Plans/b.txt"] | {"serial": 1 << 60, "digest": "00", "_version_": 0}])
    post("docs/update", [{"id": f"{site.name}/stray", "serial": 1, "route": site.name, "path": "/stray"}])
    post("acls/update", [{"id": stored["Plans"]["acl"], "serial": 1 << 60, "readers": ["@public"]}])
    found = (await site.cli("verify", "--json", status=1)).json["differences"]
    assert sorted(next(iter(each["facets"])) for each in found) == ["presence", "presence", "readers", "state"]
    await site.cli("verify", "--repair")
    assert await site.found() == sorted(site.stored()) == TREE


async def test_own_fields_and_a_change_that_needs_a_rebuild(plain):
    plain.own_collections()
    plain.route["fields"] = {"year": {"property": "cm:title", "type": "integer"}, "who": "cm:author"}
    plain.a.file("a.txt", **{"cm:title": "2024", "cm:author": "Zoë {x}, ${y}"})
    await plain.sync()
    results = await plain.search(where=["year=2024", "who=Zoë {x}, ${y}"], facet=["year"])
    assert results.hits[0]["year"] == 2024 and results.facets == {"year": {"2024": 1}}

    plain.route["fields"]["words"] = {"property": "cm:author", "type": "text"}
    await plain.sync()
    assert plain.stored()["a.txt"]["words"] == "Zoë {x}, ${y}"

    plain.a.file("b.txt", **{"cm:title": "last year"})
    await plain.sync("needs attention")
    assert "last year" in (await plain.troubles())[0]

    plain.route["fields"]["year"]["type"] = "string"
    assert "without a rebuild" in (await plain.sync("halted")).reason
    assert "without a rebuild" in " ".join((await plain.cli("check", status=2)).out.split())


async def test_a_rebuild_behind_an_alias_leaves_no_gap(sharded):
    site = sharded
    site.index |= {"alias": f"all_{site.name}", "collection": f"first_{site.name}", "shards": 1}
    fill(site.a)
    await site.sync()
    site.more = {
        "systems": {"next": site.index | {"collection": f"second_{site.name}"}},
        "routes": {"next": site.route | {"to": "next"}},
    }
    site.configure()

    async def routes():
        return [hit["route"] for hit in (await site.cli("search", "--as", "admin", "--json")).json["hits"]]

    await site.cli("switch", "next", status=1)
    await site.sync()
    assert await routes() == [site.name] * len(TREE)
    await site.cli("switch", "next")
    assert await routes() == ["next"] * len(TREE)


async def test_a_collection_that_was_deleted_is_made_and_filled_again(plain):
    plain.own_collections()
    fill(plain.a)
    await plain.sync()
    for name in ("collection", "acl_collection"):
        plain.solr.get("admin/cores", action="UNLOAD", core=plain.index[name], deleteIndex=True, deleteDataDir=True)
        await plain.sync()
        assert await plain.found() == TREE


async def test_a_collection_of_someone_else_is_left_alone(sharded):
    sharded.index["collection"] = name = f"theirs_{sharded.name}"
    await asyncio.to_thread(sharded.solr.get, "admin/collections", action="CREATE", name=name, numShards=1)
    assert "not made by Bothways" in (await sharded.sync("halted")).reason


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"to": "search:/folder"}, "has no folders"),
        ({"fields": {"readers": "cm:title"}}, "has a field 'readers' already"),
        ({"fields": {"a b": "cm:title"}}, "fields"),
        ({"text": "sometimes"}, "'none', 'together' or 'background'"),
        ({"from": "search"}, "can only be written"),
    ],
)
async def test_mistakes_in_a_route(plain, change, said):
    plain.route |= change
    with pytest.raises(ConfigError, match=said):
        load(plain.configure())


async def test_a_source_without_permissions_is_public_only_if_the_route_says_so(plain):
    (plain.folder / "drop").mkdir()
    (plain.folder / "drop" / "note.txt").write_text("a lighthouse")
    plain.source = {"type": "files", "url": "./drop", "settle": 0}
    plain.index["acl_collection"], plain.route = None, {"from": plain.name, "to": "search", "text": "together"}
    await plain.sync()
    assert plain.stored() == {}
    plain.route["export_restricted"] = True
    await plain.sync()
    assert await plain.found(None, "lighthouse") == ["note.txt"]

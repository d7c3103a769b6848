"""Batches through the bulk importer of a real Alfresco, which must see this machine's temporary folder.

The simulator has no importer, so most of these need BOTHWAYS_TEST_ALFRESCO_URL.
"""

# ruff: noqa: F811
import asyncio
import os
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from bothways.connectors.alfresco import importer, sidecars
from bothways.errors import ConfigError, NameTaken, Unavailable
from bothways.operations.status import Health
from tests.connectors.conformance import RESTRICTED, compared, document, read
from tests.connectors.conftest import LOGIN, model, root, server, simulate  # noqa: F401
from tests.migration.conftest import sync_file, write
from tests.migration.test_bulk_import import xml

real = pytest.mark.skipif(not os.environ.get("BOTHWAYS_TEST_ALFRESCO_URL"), reason="it needs a real Alfresco")


@pytest.fixture
def batches(tmp_path):
    (tmp_path / "batches").mkdir()
    return tmp_path / "batches"


@pytest.fixture
async def system(server, batches):
    connector = server.connect(importer={"folder": batches})
    await connector.prepare()
    return connector


@pytest.fixture
def imported(monkeypatch):
    """The names of the documents that the importer made."""
    names, create = [], importer.Importer.create

    async def noting(self, node, *rest):
        made = await create(self, node, *rest)
        names.extend([node.name] if made else [])
        return made

    monkeypatch.setattr(importer.Importer, "create", noting)
    return names


def leftovers(server, batches):
    return [name for name in server.staged() if name.endswith(".import")] + os.listdir(batches)


async def test_a_server_without_the_importer_says_so(batches):
    simulated = simulate()
    findings = await simulated.connect(importer={"folder": batches}).check(writing=True)
    await simulated.close()
    assert [finding.subject for finding in findings if not finding.ok] == ["importer"]


@real
async def test_documents_arrive_whole_and_what_the_importer_cannot_make_goes_another_way(
    server,
    model,
    system,
    root,
    batches,
    imported,
):
    values = {"bwt:text": "é 😀 & <b>, \r\n", "bwt:ints": (1, 2), "cm:title": "T"}
    typed = {"type": "bwt:report", "aspects": frozenset({"bwt:values", "cm:titled"})}
    nodes = [
        document(root, "typed.txt", properties=values, **typed),
        document(root, "first.v1.txt", label="1.0"),
        document(root, "a.metadata.properties.xml.txt"),
        document(root, "commas.txt", properties={"bwt:texts": ("a,b", "c"), "cm:title": "T"}, **typed),
        document(root, "restricted.txt", permissions=RESTRICTED),
    ]
    await asyncio.gather(*(system.create(node, b"text") for node in nodes))
    assert sorted(imported) == sorted(node.name for node in nodes[:3])
    for sent in nodes:
        made = await system.child(root.id, sent.name)
        assert compared(made) == compared(replace(sent, owner=made.owner, aspects=made.aspects))
        assert (made.audit, await read(system.read(made))) == (sent.audit, b"text")
    with pytest.raises(NameTaken):
        await system.create(document(root, "TYPED.txt"), b"text")
    assert leftovers(server, batches) == []


@real
async def test_a_half_made_node_never_leaves_the_closed_folder(
    server, model, system, root, batches, imported, monkeypatch
):
    dump = sidecars.dump
    spoil = {"bwt:int": "no number"}
    monkeypatch.setattr(sidecars, "dump", lambda entries: dump(entries | (spoil if "bwt:int" in entries else {})))
    nodes = [document(root, "bad.txt", properties={"bwt:int": 1}), document(root, "good.txt")]
    await asyncio.gather(*(system.create(node, b"text") for node in nodes))
    assert "bad.txt" not in imported
    assert {node.name: node.properties async for node in system.children(root)} == {
        "bad.txt": {"bwt:int": 1},
        "good.txt": {},
    }
    assert leftovers(server, batches) == []


@real
@pytest.mark.parametrize("step", ["DELETE", "restore"])
async def test_a_batch_cut_short_is_no_copy_and_is_swept_away(server, system, root, batches, monkeypatch, step):
    since, call = await system.position(), system._session.call

    async def failing(method, path, *rest, **options):
        if step in (method, path.rpartition("/")[2]) or (method == "DELETE" and "params" in options) or cut:
            cut.append(path)
            raise Unavailable("the link is down")
        return await call(method, path, *rest, **options)

    cut = []
    monkeypatch.setattr(system._session, "call", failing)
    with pytest.raises(Unavailable):
        await system.create(document(root, "a.txt"), b"text")
    assert leftovers(server, batches)
    restarted = server.connect(importer={"folder": batches})
    assert await restarted.find_copy("route", "origin of a.txt", root.id, since) is None
    await restarted.prepare()
    id = cut[0].split("/")[2]
    assert [server.request("GET", f"/{place}/{id}").status_code for place in ("nodes", "deleted-nodes")] == [404, 404]
    assert leftovers(server, batches) == []


@real
async def test_a_folder_that_the_server_cannot_see_is_named(server, system, root, batches):
    blind = server.connect(importer={"folder": batches, "on_server": str(batches / "elsewhere")})
    with pytest.raises(ConfigError, match="finds no files"):
        await blind.create(document(root, "a.txt"), b"text")
    await system.prepare()


@real
async def test_ordinary_sync_carries_on_with_no_second_transfer(
    server, system, root, batches, tmp_path, imported, monkeypatch
):
    dated = {"cm_modified": "2020-01-01T00:00:00Z", "cm_modifier": "bob"}
    files = {f"tree/{folder}/{number}.txt": f"text {number}" for folder in "ab" for number in range(3)}
    write(tmp_path, files | {name + sidecars.SUFFIX: xml(cm_title="T", **dated) for name in files})
    target = {"type": "alfresco", "importer": {"folder": "batches"}} | LOGIN | server.settings
    systems = {"tree": {"type": "bulk-import", "url": "tree"}, "target": target}
    routes = {"r": {"from": "tree", "to": f"target:/Shared/{root.name}", "lease": 0}}
    Path(config := tmp_path / "bothways.yaml").write_text(yaml.safe_dump({"systems": systems, "routes": routes}))
    for transfer in ("write", "read"):
        monkeypatch.setattr(type(system), transfer, None)
    assert (await sync_file(config))[0].health is Health.IN_STEP
    assert len(imported) == 6
    before = await system.locate(f"/Shared/{root.name}/b/2.txt")
    assert (before.audit.modifier, before.audit.modified, before.content.size) == ("bob", 1_577_836_800_000, 6)

    write(tmp_path, {"tree/b/2.txt" + sidecars.SUFFIX: xml(cm_title="New", **dated)})
    (tmp_path / "tree/a/0.txt").unlink()
    (tmp_path / ("tree/a/0.txt" + sidecars.SUFFIX)).unlink()
    assert (await sync_file(config))[0].health is Health.IN_STEP
    assert ((await system.get(before.id)).properties, len(imported)) == ({"cm:title": "New"}, 6)
    assert await system.locate(f"/Shared/{root.name}/a/0.txt") is None


@real
async def test_the_importer_loads_an_export(server, system, root, batches, tmp_path):
    title = "é 😀 & co"
    files = {"Plans/a.txt": "new", "Plans/a.txt.v1": "old", "Plans/a.txt" + sidecars.SUFFIX: xml(cm_title=title)}
    write(tmp_path / "tree", files | {"b.v1": "no version", "Plans" + sidecars.SUFFIX: xml(cm_title="Folder")})
    systems = {name: {"type": "bulk-import", "url": name} for name in ("tree", "batches")}
    routes = {"r": {"from": "tree", "to": "batches:/out"}}
    (config := tmp_path / "bothways.yaml").write_text(yaml.safe_dump({"systems": systems, "routes": routes}))
    assert (await sync_file(config))[0].health is Health.IN_STEP
    await system._creator.importer._run("out", root.id)
    made = await system.locate(f"/Shared/{root.name}/Plans/a.txt")
    assert made.properties == {"cm:title": title}
    assert [await read(system.read_version(made, each)) for each in await system.history(made)] == [b"old", b"new"]
    assert {node.name: node.properties async for node in system.children(root)} == {
        "Plans": {"cm:title": "Folder"},
        "b.v1": {},
    }

"""What the connector makes of what users do to a folder."""

import errno
import os
from dataclasses import replace

import pytest

from bothways.connectors.files import moving
from bothways.connectors.files.stores.local import Local
from bothways.errors import ConfigError, Locked, NameTaken, Rejected, Stale, Unavailable
from bothways.settings import load
from tests.connectors.conformance import body, document, drain, folder, make, read
from tests.files.conftest import everywhere


async def tree(system, node=None, prefix=""):
    found = {}
    async for child in system.children(node or await system.locate("/")):
        found[prefix + child.name] = child.id
        if child.folder:
            found |= await tree(system, child, f"{prefix}{child.name}/")
    return found


async def test_saving_by_replacing_keeps_the_node(connect, place):
    place.save("a.docx", b"one")
    system = connect()
    before = await tree(system)
    place.save("~$a.docx")
    place.save("~WRD0000.tmp", b"two")
    place.move("a.docx", "~WRL0001.tmp")
    place.move("~WRD0000.tmp", "a.docx")
    assert await tree(system) == before
    assert await read(system.read(await system.get(before["a.docx"]))) == b"two"


async def test_a_new_file_does_not_inherit_a_deleted_ones_id(connect, place):
    place.save("scan.pdf", b"first")
    place.save("F/x")
    system = connect()
    before = await tree(system)
    place.delete("scan.pdf")
    place.save("other.pdf", b"takes the inode")
    assert await system.get(before["scan.pdf"]) is None
    place.save("scan.pdf", b"second")
    after = await tree(system)
    assert before["scan.pdf"] not in after.values()


async def test_a_renamed_folder_keeps_every_id(connect, place):
    for name in ("A/1", "A/2", "A/B/C/3"):
        place.save(name, name.encode())
    (place.path / "A/Empty").mkdir()
    system = connect()
    before = await tree(system)
    place.move("A", "Z")
    place.save("Z/2", b"edited as well")
    assert await tree(system) == {"Z" + name[1:]: id for name, id in before.items()}


async def test_links_are_neither_shown_nor_followed(connect, place, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a.txt").write_bytes(b"outside")
    place.save("F/a.txt", b"inside!")
    (place.path / "file").symlink_to(outside / "a.txt")
    (place.path / "folder").symlink_to(outside)
    os.mkfifo(place.path / "pipe")
    system = connect()
    assert sorted(await tree(system)) == ["F", "F/a.txt"]
    top, inner, file = [await system.locate(path) for path in ("/", "/F", "/F/a.txt")]
    with pytest.raises(Rejected, match="link"):
        await system.create(document(top, "file"), b"text")
    place.save("G/a.txt")
    inner, file = await system.locate("/G"), await system.locate("/G/a.txt")
    place.delete("G")
    (place.path / "G").symlink_to(outside)
    with pytest.raises(Stale):
        await read(system.read(file))
    with pytest.raises(Stale):
        await system.write(file, body(b"new"), 3)
    assert await system.get(inner.id) is None
    assert {each.name: each.read_bytes() for each in outside.iterdir()} == {"a.txt": b"outside"}


@everywhere
async def test_awkward_names_come_back_even_without_the_index(connect, place, tmp_path):
    wanted = ["..", "../up", "a:b", "a：b", "CON.txt", "x.tmp", "end.", ".bothways", "a.bothways.json"]  # noqa: RUF001
    wanted += ["é", "e\u0301", "x[1].txt", "x1.txt", "50% #1", "長" * 200]
    system = connect()
    await system.prepare()
    await system.poll(None)
    top = await make(system, folder(await system.locate("/"), "F"))
    for name in wanted:
        await make(system, document(top, name, name.encode()), name.encode())
    await system.trash(await system.child(top.id, "x[1].txt"))
    wanted.remove("x[1].txt")
    before = await tree(system)
    await system.close()
    for file in (tmp_path / "index").iterdir():
        file.unlink()
    system = connect()
    assert await tree(system) == before
    assert {node.name: await read(system.read(node)) async for node in system.children(top)} == {
        name: name.encode() for name in wanted
    }


async def test_twins_on_disk_get_names_of_their_own(connect, place):
    disks = ["a.txt", "A.txt", "é", "e\u0301", "what?", "dot.", os.fsdecode(b"latin\xe9")]
    for disk in disks:
        place.save(disk, os.fsencode(disk))
    system = connect()
    nodes = [await system.get(id) for id in (await tree(system)).values()]
    assert len({node.name.lower() for node in nodes}) == len(disks)
    assert {"what？", "dot%2E", "latin%E9", "é"} <= {node.name for node in nodes}  # noqa: RUF001
    for node in nodes:
        data = await read(system.read(node)) + b"!"
        await system.write(node, body(data), len(data))
    assert place.files() == {disk: os.fsencode(disk) + b"!" for disk in disks}


async def test_long_paths_are_shortened(connect, place):
    system = connect(longest_path=200)
    node = await system.locate("/")
    for letter in "abc":
        node = await make(system, folder(node, letter * 150))
    file = await make(system, document(node, "d" * 150 + ".txt"))
    [path] = place.files()
    assert len(path) <= 200 and path.endswith(".txt")
    assert (*file.path[1:], file.name) == ("a" * 150, "b" * 150, "c" * 150, "d" * 150 + ".txt")


async def test_an_unreadable_folder_deletes_nothing(connect, place, monkeypatch):
    place.save("F/a.txt")
    system = connect()
    before, cursor, listing = await tree(system), (await system.poll(None)).cursor, Local.list

    def refusing(self, path):  # as root, no mode would stop us
        if path == ("F",):
            raise PermissionError(errno.EACCES, "Permission denied")
        return listing(self, path)

    with monkeypatch.context() as patch:
        patch.setattr(Local, "list", refusing)
        changes, cursor = await drain(system, cursor)
        assert [(id, change.gone) for id, change in changes.items()] == [(before["F"], False)]
        for id in before.values():
            with pytest.raises(Rejected, match="Permission denied"):
                await system.get(id)
        assert [finding.ok for finding in await system.check(False)] == [True, False]
    assert list((await drain(system, cursor))[0]) == [before["F"]]
    assert (await system.get(before["F/a.txt"])).name == "a.txt"


async def test_nothing_is_written_to_a_bare_mount_point(connect, place):
    place.save("a.txt")
    system = connect()
    top = await system.locate("/")
    place.path.rename(place.path.with_name("away"))
    place.path.mkdir()
    with pytest.raises(Unavailable):
        await system.create(document(top, "b.txt"), b"text")
    assert place.everything() == {}
    place.save(".bothways-emptied")
    assert await tree(system) == {}


async def test_a_file_that_is_open_for_writing_waits(connect, place):
    if not os.major(place.path.stat().st_dev):
        pytest.skip("only a local disk tells")
    system = connect()
    with open(place.path / "a.txt", "wb", buffering=0) as file:
        file.write(b"half")
        with pytest.raises(Locked):
            await system.locate("/a.txt")
    assert (await system.locate("/a.txt")).content.size == 4


async def test_an_index_that_no_route_follows_takes_nothing_for_deleted(connect):
    system = connect()
    with pytest.raises(Unavailable, match="one state folder"):
        await system.get("an id from another index")
    await system.poll(None)
    assert await system.get("an id from another index") is None


async def test_a_users_save_is_not_overwritten_and_the_mode_is_kept(connect, place):
    place.save("a.txt", b"one")
    (place.path / "a.txt").chmod(0o600)
    system = connect()
    node = await system.write(await system.locate("/a.txt"), body(b"two"), 3)
    assert (place.path / "a.txt").stat().st_mode & 0o777 == 0o600
    place.save("a.txt", b"theirs")
    place.save("b.txt", b"theirs too")
    with pytest.raises(Stale):
        await system.write(node, body(b"ours"), 4)
    with pytest.raises(NameTaken):
        await system.create(document(await system.glance(node.parent), "b.txt"), b"text")
    assert place.files() == {"a.txt": b"theirs", "b.txt": b"theirs too"}


@everywhere
async def test_a_move_cut_short_is_finished(connect, place, monkeypatch):
    system = connect()
    top = await make(system, folder(await system.locate("/"), "F", properties={"cm:title": "T"}))
    file = await make(system, document(top, "a.txt"))

    def die(*_, **__):
        raise ConnectionError

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(moving, "_conclude", die)
        await system.update(top, replace(top, name="G"))
    assert await tree(connect()) == {"G": top.id, "G/a.txt": file.id}
    assert [name for name in place.everything() if name.endswith(".json")] == ["G.bothways.json"]


@pytest.mark.parametrize("place", ["webdav", "sftp", "s3"], indirect=True)
async def test_a_refused_login_is_an_outage_and_shows_no_secret(connect, place, tmp_path):
    (tmp_path / "no hosts").touch()
    wrong = {"known_hosts": tmp_path / "no hosts"} if "key_file" in place.settings else {"password": "the-wrong-one"}
    with pytest.raises(Unavailable) as raised:
        await connect(**wrong).identity()
    assert "the-wrong-one" not in str(raised.value)


@pytest.mark.parametrize(
    ("systems", "message"),
    [
        ("a: {type: files, url: .}", "state folder is inside"),
        ("a: {type: files, url: ./b/inner}", "overlap"),
        ("a: {type: files, url: 'https://me:secret@example.com'}", "under 'user:'"),
        ("a: {type: files, url: ./a, password: x}", "does not apply"),
        ("a: {type: files, url: 'nosuch://x'}", "no fsspec back end"),
    ],
)
def test_config_mistakes(tmp_path, systems, message):
    text = f"systems:\n  {systems}\n  b: {{type: files, url: ./b}}\nroutes:\n  r: {{from: a, to: b}}\n"
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(ConfigError, match=message) as raised:
        load(tmp_path / "c.yaml")
    assert "secret" not in str(raised.value).replace(str(tmp_path), "")

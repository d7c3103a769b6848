"""What the engine relies on in any connector that writes.

To run it on one, derive a test class from each suite that applies, and provide two fixtures: `system`, the connector,
already prepared, and `root`, an empty folder in it.
"""

import asyncio
from dataclasses import replace

import pytest

from bothways.errors import Cycle, Locked, NameTaken, ParentMissing, Rejected, Stale
from bothways.fingerprints import INHERIT
from bothways.nodes import INHERITED, Audit, Content, Entry, Lock, Node, Permissions, Stamp

AUDIT = Audit("ann", 1_451_703_845_678, "bob", 1_483_326_245_678)
RESTRICTED = Permissions(False, frozenset({Entry("GROUP_EVERYONE", "Consumer", True), Entry("guest", "Read", False)}))


def restricted(system):
    """A place without permissions has only the one setting."""
    return RESTRICTED if system.holds(INHERIT) else INHERITED


def needs_permissions(system):
    if not system.holds(INHERIT):
        pytest.skip("the system has no permissions")


def folder(parent, name, **fields):
    fields = {"type": "cm:folder", "audit": AUDIT, "stamps": {"route": Stamp("origin of " + name, AUDIT)}} | fields
    return Node(id="", parent=parent.id, name=name, folder=True, **fields)


def document(parent, name, data=b"text", **fields):
    fields = {"type": "cm:content", "content": Content(len(data), "text/plain", "UTF-8")} | fields
    return replace(folder(parent, name, **fields), folder=False)


def compared(node):
    content = (node.content.size, node.content.mime)
    names = ("parent", "name", "folder", "type", "properties", "aspects", "label", "permissions", "owner", "lock")
    return {name: getattr(node, name) for name in (*names, "stamps", "notice")} | {"content": content}


async def body(*chunks):
    for chunk in chunks:
        if isinstance(chunk, Exception):
            raise chunk
        yield chunk


async def read(stream):
    return b"".join([chunk async for chunk in stream])


async def make(system, node, data=b"text"):
    """Create the node as the engine does, writing afterwards what `create` may leave out."""
    made = await system.create(node, None if node.folder else data) or await system.child(node.parent, node.name)
    if (made.content.size, made.label) != (node.content.size, node.label):
        made = await system.write(made, body(data), len(data), node.label)
    if made.content.mime != node.content.mime:
        made = await system.update(made, replace(made, content=node.content))
    return made


async def drain(system, cursor):
    """The latest change per id since `cursor`, and the cursor after them."""
    changes = {}
    while True:
        page = await system.poll(cursor)
        assert not page.rewound
        assert page.gap is None
        changes |= {change.id: change for change in page.changes}
        cursor = page.cursor
        if not page.more:
            return changes, cursor


class Writing:
    async def test_a_new_document_reads_back_as_sent(self, system, root):
        sent = document(root, "é & b.txt", permissions=restricted(system), notice="a <reason>")
        made = await make(system, sent)
        assert compared(made) == compared(replace(sent, owner=made.owner))
        assert compared(await system.get(made.id, made.handle)) == compared(made)
        assert (made.ancestors, made.path) == ((*root.ancestors, root.id), (*root.path, root.name))
        assert await read(system.read(made)) == b"text"

    @pytest.mark.parametrize(
        "name", [".profile", "Thumbs.db", " leading", "a%20b+c#d;e", "tab\there", "😀\x01", "x" * 300]
    )
    async def test_odd_names(self, system, root, name):
        made = await make(system, document(root, name))
        assert (await system.child(root.id, name.upper())).id == made.id
        assert [node.name async for node in system.children(root)] == [name]

    async def test_an_empty_document(self, system, root):
        made = await make(system, document(root, "empty.txt", b""), b"")
        assert (made.content.size, made.content.mime, await read(system.read(made))) == (0, "text/plain", b"")

    async def test_locating(self, system, root):
        made = await make(system, folder(root, "inner"))
        path = "/" + "/".join((*made.path[1:], "inner"))
        assert (await system.locate(path)).id == made.id
        assert await system.locate(path + "/nothing/here") is None
        assert (await system.locate("/")).id == root.ancestors[0]
        assert await system.child(root.id, "nothing") is None

    async def test_one_bad_create_stops_no_other(self, system, root):
        await make(system, document(root, "taken"))
        gone = await make(system, folder(root, "gone"))
        await system.trash(gone)
        nodes = [document(root, name) for name in ("a", "TAKEN", "b", "twin", "TWIN", "nul\0")] + [document(gone, "c")]
        results = await asyncio.gather(*(system.create(node, b"text") for node in nodes), return_exceptions=True)
        errors = [type(result) if isinstance(result, Exception) else None for result in results]
        assert errors[:3] + errors[5:] == [None, NameTaken, None, Rejected, ParentMissing]
        assert set(errors[3:5]) == {None, NameTaken}
        assert sorted([node.name.lower() async for node in system.children(root)]) == ["a", "b", "taken", "twin"]

    async def test_unknown_permissions_are_not_taken_for_public(self, system, root):
        with pytest.raises(Rejected):
            await system.create(document(root, "a", permissions=None), b"text")

    async def test_a_restriction_is_kept_or_refused(self, system, root):
        sent = document(root, "a", permissions=RESTRICTED)
        if system.holds(INHERIT):
            assert (await make(system, sent)).permissions == RESTRICTED
        else:
            with pytest.raises(Rejected):
                await system.create(sent, b"text")

    async def test_updating(self, system, root):
        old = await make(system, document(root, "a.txt"))
        stamps = {**old.stamps, "other": Stamp(None, AUDIT)}
        new = replace(old, name="b.txt", permissions=restricted(system), stamps=stamps, notice="why")
        new = replace(new, content=old.content._replace(mime="text/html"))
        updated = await system.update(old, new)
        assert compared(updated) == compared(new)
        assert compared(await system.get(old.id)) == compared(new)
        assert compared(await system.update(updated, old)) == compared(old)

    async def test_update_leaves_alone_what_does_not_differ(self, system, root):
        old = await make(system, document(root, "a.txt"))
        await system.update(old, replace(old, name="b.txt", permissions=restricted(system)))
        now = await system.update(old, replace(old, notice="why"))
        assert (now.name, now.permissions, now.notice) == ("b.txt", restricted(system), "why")

    async def test_renames_and_moves_that_cannot_be(self, system, root):
        outer, gone = await make(system, folder(root, "outer")), await make(system, folder(root, "gone"))
        inner, file = await make(system, folder(outer, "inner")), await make(system, document(root, "file"))
        await system.trash(gone)
        with pytest.raises(NameTaken):
            await system.update(file, replace(file, name="OUTER"))
        with pytest.raises(NameTaken):
            await system.move(file, outer.id, "Inner")
        with pytest.raises(Cycle):
            await system.move(outer, inner.id, "outer")
        with pytest.raises(ParentMissing):
            await system.move(file, gone.id, "file")
        with pytest.raises(Stale):
            await system.move(gone, outer.id, "gone")
        with pytest.raises(Stale):
            await system.update(gone, replace(gone, name="back"))
        moved = await system.move(file, inner.id, "moved")
        assert (moved.id, moved.parent, moved.name, moved.path[-2:]) == (file.id, inner.id, "moved", ("outer", "inner"))

    @pytest.mark.parametrize("size", [10, 400_000])
    async def test_writing_is_all_or_nothing(self, system, root, size):
        made, data, failure = await make(system, document(root, "a.txt")), b"x" * size, KeyError("the source")
        with pytest.raises(KeyError) as raised:
            await system.write(made, body(data, data, failure), 2 * size)
        assert raised.value is failure
        for chunks in ([data], [data, data, b"more"]):
            with pytest.raises(Stale):
                await system.write(made, body(*chunks), 2 * size)
        assert await read(system.read(await system.get(made.id))) == b"text"
        written = await system.write(made, body(data, b"", data), 2 * size)
        assert await read(system.read(written)) == data * 2

    async def test_reading_notices_new_bytes_of_the_same_size(self, system, root):
        made = await make(system, document(root, "a.txt"))
        await system.write(made, body(b"next"), 4)
        with pytest.raises(Stale):
            await read(system.read(made))

    async def test_the_guard_gives_the_present_state_and_leaves_no_trace(self, system, root):
        old = await make(system, document(root, "a.txt"))
        await system.update(old, replace(old, name="b.txt"))
        async with system.guard(old) as now:
            assert (now.name, now.lock, now.ancestors) == ("b.txt", None, old.ancestors)
            written = await system.write(now, body(b"longer"), 6)
        assert compared(await system.get(old.id)) == compared(written)

    async def test_guards_of_one_node_take_turns(self, system, root):
        made = await make(system, document(root, "a"))

        async def lengthen():
            async with system.guard(made) as now:
                await system.update(now, replace(now, name=now.name + "a"))

        await asyncio.gather(*(lengthen() for _ in range(4)))
        assert (await system.get(made.id)).name == "aaaaa"

    async def test_trash_and_restore(self, system, root):
        top, other = await make(system, folder(root, "top")), await make(system, folder(root, "other"))
        file = await make(system, document(top, "file"))
        await system.trash(top)
        assert (await system.get(top.id, top.handle), await system.get(file.id, file.handle)) == (None, None)
        with pytest.raises(Stale):
            async with system.guard(file):
                pass
        assert await system.restore(file.id, root.id) is None
        await make(system, document(root, "TOP"))
        with pytest.raises(NameTaken):
            await system.restore(top.id, root.id)
        with pytest.raises(ParentMissing):
            await system.restore(top.id, file.id)
        assert compared(await system.restore(top.id, other.id)) == compared(replace(top, parent=other.id))
        assert compared(await system.get(file.id, file.handle)) == compared(file)

    async def test_a_copy_is_found_wherever_it_went(self, system, root):
        here, there = await make(system, folder(root, "here")), await make(system, folder(root, "there"))
        since = await system.position()
        stays, moves, goes = [await make(system, document(here, name)) for name in ("stays", "moves", "goes")]
        await system.move(moves, there.id, "renamed")
        await system.trash(goes)
        names = ("stays", "moves", "goes", "never made")
        found = await asyncio.gather(
            *(system.find_copy("route", "origin of " + name, here.id, since) for name in names)
        )
        assert found == [stays.id, moves.id, goes.id, None]
        assert await system.find_copy("another route", "origin of stays", here.id, since) is None

    async def test_effective_permissions(self, system, root):
        needs_permissions(system)
        own = Entry("GROUP_EVERYONE", "Editor", True)
        top = await make(system, folder(root, "top", permissions=RESTRICTED))
        inner = await make(system, folder(top, "inner", permissions=Permissions(True, frozenset({own}))))
        assert await system.effective_permissions(inner) == Permissions(False, RESTRICTED.entries | {own})


class Following:
    async def test_the_feed_shows_each_change_once(self, system, root):
        before = await make(system, document(root, "before"))
        cursor = (await system.poll(None)).cursor
        made = await make(system, document(root, "after"))
        changes, cursor = await drain(system, cursor)
        assert before.id not in changes
        assert compared(replace(changes[made.id].node, permissions=made.permissions)) == compared(made)
        await system.trash(before)
        changes, _ = await drain(system, cursor)
        assert made.id not in changes
        assert changes[before.id].gone

    async def test_a_cursor_can_be_used_again(self, system, root):
        cursor = (await system.poll(None)).cursor
        made = await make(system, document(root, "a"))
        for _ in range(2):
            assert made.id in (await drain(system, cursor))[0]

    async def test_a_permission_edit_is_reported_under_the_watch_name(self, system, root):
        needs_permissions(system)
        cursor = (await system.poll(None)).cursor
        made = await make(system, document(root, "a", permissions=RESTRICTED))
        changes, cursor = await drain(system, cursor)
        node = await system.get(made.id, changes[made.id].node.handle)
        assert node.permissions == RESTRICTED
        await system.update(node, replace(node, permissions=RESTRICTED._replace(inherit=True)))
        assert (await drain(system, cursor))[0][node.watch].permissions


class Versioning:
    async def test_labels_are_reached_with_their_gaps(self, system, root):
        node = await make(system, document(root, "a.txt", label="1.0"))
        async with system.guard(node) as node:
            node = await system.write(node, body(b"second"), 6, "1.3", "é & more")
            node = await system.write(node, body(b"third!!"), 7, "4.0", "major")
            node = await system.step(node, "5.2", "no bytes")
        history = await system.history(node)
        assert [version.label for version in history] == ["1.0", "1.3", "4.0", "5.2"]
        assert [version.comment for version in history[1:]] == ["é & more", "major", "no bytes"]
        contents = [await read(system.read_version(node, version)) for version in history]
        assert contents == [b"text", b"second", b"third!!", b"third!!"]
        assert compared(await system.get(node.id)) == compared(node)

    @pytest.mark.parametrize("label", ["0.1", "1.0", "2.1"])
    async def test_a_history_can_start_with_the_present_bytes(self, system, root, label):
        node = await system.step(await make(system, document(root, "a.txt")), label, "kept")
        [version] = await system.history(node)
        assert (node.label, version.label, version.comment) == (label, label, "kept")
        assert await read(system.read_version(node, version)) == b"text"

    async def test_updates_keep_the_label_and_the_history(self, system, root):
        old = await make(system, document(root, "a", label="2.0", content=Content(4, "application/octet-stream")))
        for name, mime in [("a.txt", "application/octet-stream"), ("a.txt", "text/html")]:
            new = replace(old, name=name, content=old.content._replace(mime=mime))
            old = await system.update(old, new)
            assert compared(old) == compared(new)
        assert [version.label for version in await system.history(old)] == ["2.0"]

    async def test_dropping(self, system, root):
        node = await system.write(await make(system, document(root, "a.txt", label="1.0")), body(b"next"), 4, "1.1")
        with pytest.raises(Rejected):
            await system.drop_version(node, "1.1")
        await system.drop_version(node, "1.0")
        assert [version.label for version in await system.history(node)] == ["1.1"]
        node = await system.drop_history(node)
        assert (node.label, await system.history(node), await read(system.read(node))) == (None, [], b"next")


class Locking:
    @pytest.mark.parametrize("expires", [None, 4_102_444_800_123])
    async def test_a_mirror_is_placed_renewed_and_lifted(self, system, root, expires):
        top = await make(system, folder(root, "top"))
        node, lock = await make(system, document(top, "a.txt", label="1.0")), Lock("ann", expires, "route")
        assert compared(await system.mirror(node, lock)) == compared(replace(node, lock=lock))
        assert (await system.get(node.id, node.handle)).lock == lock
        with pytest.raises(Locked):
            async with system.guard(node):
                pass
        with pytest.raises(Locked):
            await system.trash(top)
        later = lock._replace(expires=4_102_444_900_000)
        assert (await system.mirror(node, later)).lock == later
        assert compared(await system.mirror(node, None)) == compared(node)

"""Writing. Bytes go to a hidden name first and are renamed into place, and nothing of a user's is ever destroyed."""

import json
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from bothways.connectors.fence import check_fences
from bothways.connectors.files import ledger, names, sidecars
from bothways.connectors.files.changes import seen
from bothways.connectors.files.index import GONE, HOLLOW, LIVE, RESERVED, Row, text
from bothways.connectors.files.moving import Move, carry_out, shelf
from bothways.connectors.files.reading import OWN, Reader, agrees
from bothways.connectors.files.shapes import notes_of
from bothways.connectors.files.stores.base import PART, Steps
from bothways.errors import Cycle, NameTaken, ParentMissing, Rejected, Stale
from bothways.fingerprints import fields_of, fingerprint, with_fields
from bothways.nodes import INHERITED, Node


class Editor:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._store, self._index, self._scanner = reader.store, reader.index, reader.scanner

    # Places

    def _folder(self, id: str) -> Steps:
        row = self._index.row(id)
        if row is None or row.state != LIVE or not row.folder:
            raise ParentMissing("its folder is gone")
        if row.trouble:
            raise Rejected(f"its folder cannot be listed ({row.trouble})")
        return self._index.path(row)

    def _placed(self, row: Row, parent: str, name: str) -> Row:
        """The row with a name on disk that nothing else in the folder has, or could be taken for."""
        if not name or "\0" in name:
            raise Rejected(f"{name!r} cannot be a name")
        folder = self._folder(parent)
        if (other := self._index.named(parent, name)) and other.id != row.id:
            raise NameTaken(f"{name!r} is taken")
        room = self._store.settings.longest_path - sum(len(names.raw(step)) + 1 for step in folder)
        # A folder leaves room for what will be in it.
        room = room // 2 if row.folder else room - len(names.SIDECAR)
        wanted = names.disk_names(name, room, () if row.folder else self._store.settings.temporary)
        disk = next(
            disk
            for each in ([row.disk] if row.disk and name == row.name else [], wanted)
            for disk in each
            if all(other.id == row.id for other in self._index.like(parent, disk))
        )
        return row._replace(parent=parent, name=name, disk=disk)

    def _live(self, node: Node) -> Row:
        row = self._index.row(node.id)
        if row is None or row.state < HOLLOW:
            raise Stale(f"{node.name} is gone")
        return row

    @contextmanager
    def _staged(self, folder: Steps, chunks: Iterable[bytes], size: int, modified: int = 0) -> Iterator[Steps]:
        part = self._store.part(folder, self._index.generation)
        try:
            self._store.put(part, chunks, size, modified)
            yield part
        except BaseException:
            with suppress(OSError):
                self._store.remove(part)
            raise

    def _landed(self, row: Row, path: Steps) -> Row:
        item = self._store.stat(path)
        if item is None or (item.folder, item.size) != (row.folder, row.size):
            raise Stale(f"{self._reader.shown(path)} was changed as soon as it was written")
        return seen(row, item, OWN + secrets.token_hex(8))

    # New nodes and new bytes

    def create(self, node: Node, content: bytes | None) -> Node:
        _refuse_permissions(node)
        row = Row("", "", "", "", node.folder, RESERVED, len(content or b""), notes=notes_of(node))
        row = row._replace(metadata=self._metadata(node), token=OWN)
        try:
            with self._index.shared():
                with self._index.transaction():
                    row = self._placed(row, node.parent, node.name)
                    row = self._index.put(row._replace(id=self._index.fresh_id(row.parent, row.disk)), news=False)
                return self._reader.node(self._fill(row, node, content))
        except (FileExistsError, FileNotFoundError) as error:
            self._scanner.scan()
            if isinstance(error, FileNotFoundError):
                raise ParentMissing("its folder is gone") from error
            if self._index.named(node.parent, node.name):
                raise NameTaken(f"{node.name!r} is taken") from error
            if self._index.like(node.parent, row.disk):
                raise Stale(f"a file like {node.name!r} has just appeared") from error
            raise Rejected(f"{node.name!r} is taken by something that does not sync, such as a link") from error

    def _fill(self, row: Row, node: Node, content: bytes | None) -> Row:
        store, path = self._store, self._index.path(row)
        try:
            check_fences()
            if folder := self._index.row(row.parent):
                self._scanner.check_mounted(folder)
            if (store.flat or content is None) and store.stat(path):
                raise FileExistsError
            if row.folder:
                store.mkdir(path)
            elif content is None:
                return self._index.put(row._replace(state=HOLLOW))
            elif store.flat:
                store.put(path, [content], row.size)
            else:
                with self._staged(path[:-1], [content], row.size, node.audit.modified) as part:
                    store.move(part, path)
        except Exception as error:
            # After an outage the file may be there. The next scan keeps or drops its row.
            if not isinstance(error, ConnectionError | TimeoutError):
                self._index.sql("DELETE FROM nodes WHERE id = ?", row.id)
            raise
        try:
            row = self._index.put(self._landed(row, path))
            return self._describe(row) if row.metadata else row
        except (Stale, OSError) as error:
            raise ConnectionError(f"{self._reader.shown(path)} was made, but not finished: {error}") from error

    def write(self, node: Node, chunks: Iterable[bytes], size: int) -> Node:
        store = self._store
        # The folder may be renamed meanwhile. On some stores, an upload under the old name would revive it.
        at_top = store.flat or store.makes_folders
        folder = () if at_top else self._index.path(self._live(node))[:-1]
        with self._staged(folder, chunks, size) as part, self._index.shared():
            row = self._live(node)
            path = self._index.path(row)
            part = part if at_top else (*path[:-1], part[-1])
            same = row.token == node.content.token and agrees(row, store.stat(path))
            if same and row.size:
                store.copy(path, (*shelf(store, "replaced"), row.disk), row.size)
                # By the trace, since a hard link changes the marker.
                same = (item := store.stat(path)) is not None and item.trace == row.trace
            if not same:
                raise Stale(f"{self._reader.shown(path)} has changed since it was read")
            check_fences()
            store.replace(part, path)
            row = self._index.put(self._landed(row._replace(size=size), path))
            return self._reader.node(self._describe(row) if row.metadata and not row.listed else row)

    # Metadata

    def _metadata(self, node: Node) -> str:
        metadata = sidecars.dumps(node) if self._store.settings.sidecars else ""
        if len(metadata.encode()) > sidecars.LARGEST:
            raise Rejected(f"its metadata is over {sidecars.LARGEST >> 20} MiB, which is more than a sidecar holds")
        return metadata

    def _describe(self, row: Row) -> Row:
        """Write the sidecar, and then the row."""
        folder, data = self._index.path(row)[:-1], (row.metadata or "{}\n").encode()
        path = (*folder, row.sidecar or row.disk + names.SIDECAR)
        present = self._store.stat(path)
        if present and present.marker != row.read:
            self._store.copy(path, (*shelf(self._store, "replaced"), path[-1]), present.size)
        if self._store.flat:
            self._store.put(path, [data], len(data))
        else:
            with self._staged(folder, [data], len(data)) as part:
                self._store.replace(part, path)
        marker = item.marker if (item := self._store.stat(path)) else ""
        return self._index.put(row._replace(sidecar=path[-1], listed=marker, read=marker))

    def update(self, old: Node, new: Node) -> Node:
        _refuse_permissions(new)
        if new.name != old.name:
            self.move(old, None, new.name)
        before, after = fields_of(old), fields_of(new)
        differing = {name for name in before | after if fingerprint(before.get(name)) != fingerprint(after.get(name))}
        with self._index.shared():
            row = self._live(old)
            now = self._reader.node(row)
            stamps = {route: stamp for route, stamp in now.stamps.items() if route not in old.stamps}
            now = replace(
                with_fields(now, {name: after.get(name) for name in differing}),
                stamps=now.stamps if new.stamps == old.stamps else {**stamps, **new.stamps},
                notice=now.notice if new.notice == old.notice else new.notice,
            )
            metadata = self._metadata(now) if self._store.settings.sidecars else row.metadata
            check_fences()
            edited = row._replace(notes=notes_of(now), metadata=metadata)
            if metadata == row.metadata or row.state == HOLLOW or not row.parent:
                return self._reader.node(self._index.put(edited))
            if row.listed not in ("", row.read):
                raise Stale(f"the sidecar of {row.name} has just been edited")
            return self._reader.node(self._describe(edited))

    # Moves

    def move(self, node: Node, parent: str | None, name: str) -> Node:
        with self._index.alone():
            row = self._live(node)
            moved = self._placed(row, parent or row.parent, name)
            if row.id in (each.id for each in self._index.line(moved)[:-1]):
                raise Cycle(f"{row.name} would be inside itself")
            if row.state == HOLLOW or (moved.parent, moved.disk) == (row.parent, row.disk):
                return self._reader.node(self._index.put(moved))
            return self._relocate(Move(self._index.path(row), self._index.path(moved), row.sidecar, [moved]))

    def _relocate(self, move: Move) -> Node:
        check_fences()
        try:
            if self._store.flat and move.rows[0].folder and self._store.stat(move.to):
                raise FileExistsError
            row = carry_out(self._store, self._index, move)
        except FileExistsError as error:
            raise NameTaken(f"{move.to[-1]!r} is taken") from error
        with suppress(Rejected):  # a read will say what is wrong with the sidecar
            row = row if move.trash else self._reader.described(row, move.to)
        return self._reader.node(row)

    def trash(self, node: Node) -> None:
        if node.folder:
            # Whatever a user has put in it since the last scan has had no say in the delete.
            rows = self._index.below(node.id)
            for id in [node.id, *(row.id for row in rows if row.folder)]:
                self._scanner.refresh(id)
            if {(row.id, row.token) for row in rows} != {(row.id, row.token) for row in self._index.below(node.id)}:
                raise Stale(f"something in {node.name} has just changed")
        with self._index.alone() if node.folder else self._index.shared():
            row = self._live(node)
            if row.state == HOLLOW:
                self._index.bury(row)
                return
            to = (*shelf(self._store, "trash"), row.disk)
            self._relocate(Move(self._index.path(row), to, row.sidecar, [row], trash=True))

    def restore(self, id: str, parent: str) -> Node | None:
        with self._index.alone():
            for place, kept in self._index.sql("SELECT place, nodes FROM trash WHERE id = ?", id):
                steps, has_sidecar = json.loads(place)
                row, *below = map(Row._make, json.loads(kept))
                buried = {each.id for each in (row, *below) if (now := self._index.row(each.id)) and now.state == GONE}
                if len(buried) == 1 + len(below) and self._store.stat(tuple(steps)):
                    row, sidecar = self._placed(row, parent, row.name), steps[-1] + names.SIDECAR
                    move = Move(tuple(steps), self._index.path(row), sidecar if has_sidecar else "", [row, *below])
                    return self._relocate(move)
        return None

    def find_copy(self, route: str, origin: str, since: int) -> str | None:
        mark = f"{json.dumps(route)}:[{json.dumps(origin)},"
        rows = self._index.where("change > ? AND state != ? AND instr(notes, ?)", since, RESERVED, mark)
        return rows[0].id if rows else None

    # Upkeep

    def tidy(self) -> None:
        """In a place that we have written to: clear what is left over, and give moved files their sidecars again."""
        index = self._index
        if not index.fact("written"):
            return
        for parent, disk in index.sql("SELECT parent, disk FROM strays"):
            with index.shared(), suppress(ParentMissing, FileNotFoundError, PermissionError):
                self._clear(parent, text(disk))
            index.sql("DELETE FROM strays WHERE parent = ? AND disk = ?", parent, disk)
        if self._store.settings.sidecars:
            for (id,) in index.sql(f"SELECT id FROM nodes WHERE state = {LIVE} AND metadata != '' AND listed = ''"):
                with index.alone(), suppress(FileNotFoundError, PermissionError):
                    if (row := index.row(id)) and row.state == LIVE and row.parent and row.notes and not row.listed:
                        *folder, disk = index.path(row)
                        if not self._store.stat((*folder, disk + names.SIDECAR)):
                            self._describe(row)
        ledger.record(self._store, index)

    def _clear(self, parent: str, disk: str) -> None:
        folder, store = self._folder(parent), self._store
        path, owner = (*folder, disk), disk[: -len(names.SIDECAR)]
        if disk.startswith(PART):
            store.remove(path)
        elif store.stat(path) and not (self._index.like(parent, owner) or store.stat((*folder, owner))):
            store.hold_open(folder)
            store.move(path, (*shelf(store, "trash"), disk))


def _refuse_permissions(node: Node) -> None:
    if node.permissions != INHERITED:
        raise Rejected(f"{node.name} has permissions of its own, or unknown ones, and files here can have none")

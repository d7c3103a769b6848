"""Bytes and version histories. They are read only when a cheaper sign says that they may have changed."""

import hashlib

from bothways.agents.link.hashing import checked, digest
from bothways.agents.link.visit import Visit
from bothways.connectors.base import Body, Historic, Versioned
from bothways.fingerprints import MIME
from bothways.merge.fields import OURS, UNSENT
from bothways.merge.versions import Note, next_label, note_of, noted
from bothways.nodes import Node, Version, label_order
from bothways.tables.records import Intent, Side

EMPTY = hashlib.sha256().digest()
CONTENT = "content"
# Up to this size a document is downloaded once in a visit, and before the other side is locked for it.
_SMALL = 64 << 10


def remember(side: Side, node: Node, sha: bytes | None) -> None:
    side.sha, side.size, side.token, side.modified = sha, node.content.size, node.content.token, node.audit.modified


def remember_earlier(side: Side, sha: bytes | None, size: int) -> None:
    """Set a base that the node has since left, so that no cheap sign can vouch for its present bytes."""
    side.sha, side.size, side.token, side.modified = sha, size, None, 0


class Contents:
    """The content step of one visit."""

    def __init__(self, visit: Visit) -> None:
        self.v = visit
        self._shas: dict[tuple[int, str | None, int], bytes] = {}
        self._small: dict[tuple[int, str | None, int], bytes] = {}

    def _historic(self, side: int) -> Historic:
        system = self.v.ctx.systems[side]
        assert isinstance(system, Historic)
        return system

    def _versioned(self, side: int) -> Versioned:
        system = self.v.ctx.systems[side]
        assert isinstance(system, Versioned)
        return system

    def is_live(self, side: int, version: Version | None) -> bool:
        node = self.v.node(side)
        return version is None or (version.label == node.label and version.size == node.content.size)

    def _key(self, side: int, version: Version | None) -> tuple[int, str | None, int]:
        if version and not self.is_live(side, version):
            return side, version.label, 0
        return side, None, self.v.node(side).audit.modified

    def _size(self, side: int, version: Version | None) -> int:
        return version.size if version else self.v.node(side).content.size

    async def body(self, side: int, version: Version | None) -> Body:
        node, key = self.v.node(side), self._key(side, version)
        if key in self._small:
            yield self._small[key]
            return
        if version and not self.is_live(side, version):
            body = self._historic(side).read_version(node, version)
        else:
            body = self.v.ctx.systems[side].read(node)
        async for chunk in body:
            yield chunk

    async def sha(self, side: int, version: Version | None = None) -> bytes:
        if (size := self._size(side, version)) == 0:
            return EMPTY
        if (key := self._key(side, version)) not in self._shas:
            if size <= _SMALL:
                self._small[key] = b"".join([chunk async for chunk in self.body(side, version)])
            self._shas[key] = await digest(self.body(side, version))
        return self._shas[key]

    def plainly_same(self, side: int) -> bool:
        known, node = self.v.link.sides[side], self.v.node(side)
        token = node.content.token
        same = token == known.token if token and known.token else node.audit.modified == known.modified
        return same and known.sha is not None and known.size == node.content.size

    async def edited(self, side: int) -> bool:
        known, node = self.v.link.sides[side], self.v.node(side)
        if known.sha is None or known.size != node.content.size:
            return True
        if not self.plainly_same(side) and await self.sha(side) != known.sha:
            return True
        token = known.token if self.plainly_same(side) else None
        remember(known, node, known.sha)
        known.token = known.token or token
        return False

    async def saved_to(self, side: int) -> bool:
        """Whether a user has saved bytes or a version. Those that an interrupted visit sent do not count."""
        known, node = self.v.link.sides[side], self.v.node(side)
        if label_order(node.label) <= label_order(known.label):
            return await self.edited(side)
        if not self.v.link.replaying:
            return True
        versions = await self._since_base(side)
        return not (versions and all(note for _, note in versions) and self.is_live(side, versions[-1][0]))

    async def recover(self, intent: Intent) -> None:
        """If an interrupted upload did land, it is both sides' base."""
        link, side = self.v.link, intent.side
        if not self.plainly_same(side) and await self.sha(side) == intent.sha:
            node = self.v.node(side)
            remember(link.sides[side], node, intent.sha)
            remember_earlier(link.sides[1 - side], intent.sha, node.content.size)

    async def settle(self) -> bool:
        """Bring bytes, histories and labels into step. True if anything was written."""
        v, sides = self.v, self.v.link.sides
        if v.link.folder:
            return False
        if await self._drop_history():
            return True
        new, arrived = await self._new_versions()
        if new[0] or new[1]:
            await self._replay(new, arrived)
            return True
        v.link.replaying = False
        for side in (0, 1):
            sides[side].label = v.node(side).label
        edited = [side for side in (0, 1) if await self.edited(side)]
        if len(edited) == 2:
            return await self._both_edited()
        if edited and v.ctx.writable(1 - edited[0]):
            await self._overwrite(edited[0])
            return True
        return not edited and await self._level_labels()

    async def _both_edited(self) -> bool:
        v = self.v
        if v.node(0).content.size == v.node(1).content.size and await self.sha(0) == await self.sha(1):
            for side in (0, 1):
                remember(v.link.sides[side], v.node(side), await self.sha(side))
            return await self._level_labels()
        winner = v.winner()
        await self._keep(1 - winner)
        if not (v.ctx.writable(winner) and v.ctx.keeps_versions):
            v.report_conflict(CONTENT, winner, [v.node(0).label, v.node(1).label])
            await self._overwrite(winner)
        else:
            await self._keep(winner)
        return True

    async def _keep(self, side: int) -> None:
        """Put the bytes in a version of their own: overwriting an unversioned file destroys them."""
        v = self.v
        if not isinstance(v.ctx.systems[side], Versioned):
            return  # it keeps whatever a write replaces
        await v.guard(side)
        node = v.node(side)
        comment = f"Saved by {node.audit.modifier}; kept because {v.name(1 - side)} was edited too"
        await v.wrote(side, await self._versioned(side).step(node, next_label(node.label), comment))

    async def _overwrite(self, source: int) -> None:
        """Send bytes that are in no version."""
        v, target = self.v, 1 - source
        node, label = v.node(source), v.node(target).label
        label = label and next_label(label)
        comment = noted("", label, v.name(source), None, *node.audit[2:]) if label else ""
        sha = await self._send(source, None, target, label, comment)
        self._finish(sha, {target})
        v.did(f"sent new content to {v.name(target)}")

    async def _send(self, source: int, version: Version | None, target: int, label: str | None, comment: str) -> bytes:
        v, link = self.v, self.v.link
        if (size := self._size(source, version)) <= _SMALL:
            await self.sha(source, version)
        await v.check_readers(target, v.node(target).parent)
        writer = await v.guard(target)
        sent = b""

        async def hashed(sha: bytes) -> None:
            nonlocal sent
            sent = sha
            link.intent = None if version else Intent(target, sha=sha)
            await v.save()

        # Every upload makes the server guess the type again. That is no edit, and the source's type follows.
        if source != target:
            link.sides[target].base[MIME], link.sides[source].base[MIME] = OURS, UNSENT
        if label:
            self._begin_replay()
        if label or not size:
            link.intent = None if version else Intent(target, sha=EMPTY)
            await v.save()  # steps towards a label are made before the first byte is asked for
        body = checked(self.body(source, version), size, hashed)
        v.nodes[target] = answer = await writer.write(v.node(target), body, size, label, comment)
        link.intent, link.sides[target].uploaded = None, answer.audit.modified
        self._small.clear()
        self._shas.pop(self._key(target, None), None)
        return sent or EMPTY

    def _finish(self, sha: bytes | None, written: set[int], size: int | None = None) -> None:
        for side, known in enumerate(self.v.link.sides):
            node = self.v.node(side)
            known.label = node.label
            if side in written or size in (None, node.content.size):
                remember(known, node, sha)
            else:
                remember_earlier(known, sha, size or 0)  # it holds bytes that are newer than its newest version
        self.v.link.replaying = False

    # Histories

    def _begin_replay(self) -> None:
        link = self.v.link
        if not link.replaying:
            link.replaying = True
            for side, known in enumerate(link.sides):
                known.replayed_onto = self.v.node(side).label

    async def _since_base(self, side: int) -> list[tuple[Version, Note | None]]:
        """The side's new versions, each with our note if an interrupted visit made it."""
        link, node = self.v.link, self.v.node(side)
        known, found = link.sides[side], []
        for version in await self._historic(side).history(node):
            if label_order(known.label) < label_order(version.label) <= label_order(node.label):
                # Anyone can write a comment, and an earlier link may have. Only this replay's notes are believed.
                ours = link.replaying and label_order(version.label) > label_order(known.replayed_onto)
                found.append((version, note_of(version, self.v.name(1 - side)) if ours else None))
        return found

    async def _new_versions(self) -> tuple[list[list[Version]], list[set[str]]]:
        """By side: users' versions since the base, and the labels of those that an interrupted visit has sent."""
        v, link = self.v, self.v.link
        new: list[list[Version]] = [[], []]
        arrived: list[set[str]] = [set(), set()]
        leading: list[list[tuple[str, Version]]] = [[], []]
        for side, known in enumerate(link.sides):
            node = v.node(side)
            if not v.ctx.keeps_versions or label_order(node.label) <= label_order(known.label):
                continue
            for version, note in await self._since_base(side):
                if note is None:
                    new[side].append(version)
                elif note.label != version.label:
                    if version.label != node.label:
                        await self._versioned(side).drop_version(node, version.label)
                elif note.source:
                    arrived[1 - side].add(note.source)
                    self.pair_labels(1 - side, note.source, version.label)
                    if not new[side]:
                        leading[side].append((note.source, version))
        for side in (0, 1):
            if leading[side] and not leading[1 - side]:
                await self._catch_up(side, *leading[side][-1], new)
        if not v.ctx.writable(0):
            new[1] = []
        return new, arrived

    async def _catch_up(self, side: int, source: str, version: Version, new: list[list[Version]]) -> None:
        """Versions that arrived before anything else happened here are common ground, not rivals."""
        sides, sha = self.v.link.sides, await self.sha(side, version)
        sides[side].label, sides[1 - side].label = version.label, source
        for known in sides:
            remember_earlier(known, sha, version.size)
        new[1 - side] = [later for later in new[1 - side] if label_order(later.label) > label_order(source)]

    def pair_labels(self, side: int, label: str, counterpart: str) -> None:
        pair = (counterpart, label) if side else (label, counterpart)
        if pair not in self.v.link.labels:
            self.v.link.labels.append(pair)

    async def _replay(self, new: list[list[Version]], arrived: list[set[str]]) -> None:
        v, sides = self.v, self.v.link.sides
        for side in (0, 1):
            if not new[side] and not arrived[1 - side] and await self.edited(side):
                await self._keep(side)
                if v.ctx.writable(1 - side):
                    return  # now both have new versions
        if new[0] and new[1]:
            await self._interleave(new, arrived)
            return
        source = 0 if new[0] else 1
        target, head = 1 - source, new[source][-1]
        if len(new[source]) == 1 and not arrived[source] and self.plainly_same(source):
            await self._step(target, head)
            self._finish(sides[source].sha, set())
        else:
            self._finish(await self._carry(source, new[source], arrived[source]), {target}, head.size)
        v.did(f"sent version {head.label} to {v.name(target)}")

    async def _interleave(self, new: list[list[Version]], arrived: list[set[str]]) -> None:
        """Both sides made versions apart: each gets the other's, and the winner's bytes end on top."""
        v, sides = self.v, self.v.link.sides
        heads = [new[0][-1], new[1][-1]]
        shas = [await self.sha(side, heads[side]) for side in (0, 1)]
        if shas[0] == shas[1] and len(new[0]) == len(new[1]) == 1 and all(map(self.is_live, (0, 1), heads)):
            self.pair_labels(0, heads[0].label, heads[1].label)
            self._finish(shas[0], set())
            return
        edited = [side for side in (0, 1) if shas[side] != sides[side].sha]
        # After an interruption, a user may have saved on top of the other side's version that had arrived.
        on_top = [side for side in (0, 1) if self._follows(side, heads[side], heads[1 - side])]
        edited = on_top or edited
        winner = edited[0] if len(edited) == 1 else v.winner()
        loser = 1 - winner
        if len(edited) == 2 and shas[0] != shas[1]:
            v.report_conflict(CONTENT, winner, [head.label for head in heads])
        # Both or neither, so that a lock on one neither leaves the other half done nor lifts its mirror in vain.
        for side in (1, 0) if v.real_lock(1) else (0, 1):
            await v.guard(side)
        await self._carry(winner, new[winner], arrived[winner])
        await self._carry(loser, new[loser], arrived[loser])
        head, written = heads[winner], {loser}
        for side in (winner, loser) if arrived[winner] or arrived[loser] else (winner,):
            if shas[0] != shas[1] or arrived[winner] or arrived[loser]:
                label = next_label(v.node(side).label)
                comment = noted(head.comment, label, v.name(1 - side), None, head.author, head.time)
                await self._send(winner, head, side, label, comment)
                written.add(side)
        sides[loser].base[MIME], sides[winner].base[MIME] = OURS, UNSENT
        self._finish(shas[winner], written, head.size)
        v.did(f"exchanged versions made apart; {v.name(winner)}'s is current")

    def _follows(self, side: int, version: Version, theirs: Version) -> bool:
        copies = [pair[side] for pair in self.v.link.labels if pair[1 - side] == theirs.label]
        return any(label_order(label) < label_order(version.label) for label in copies)

    async def _carry(self, source: int, versions: list[Version], arrived: set[str]) -> bytes:
        """Send the versions in order. Returns the hash of the last."""
        v, target, sha = self.v, 1 - source, None
        for version in versions:
            sha = None
            if version.label not in arrived:
                label = next_label(v.node(target).label, version.label)
                sha = await self._send(source, version, target, label, self._comment(source, version, label))
                self.pair_labels(source, version.label, label)
        return sha or await self.sha(source, versions[-1])

    def _comment(self, source: int, version: Version, label: str) -> str:
        return noted(version.comment, label, self.v.name(source), version.label, version.author, version.time)

    async def _step(self, target: int, version: Version | None) -> None:
        """Make a version without sending bytes: the counterpart of `version`, or one that only levels the labels."""
        v, source = self.v, 1 - target
        await v.guard(target)
        node = v.node(source)
        label = next_label(v.node(target).label, version.label if version else node.label)
        if version:
            comment = self._comment(source, version, label)
        else:
            comment = noted("Same content", label, v.name(source), None, *node.audit[2:])
        self._begin_replay()
        await v.save()
        await v.wrote(target, await self._versioned(target).step(v.node(target), label, comment))
        if version:
            self.pair_labels(source, version.label, label)

    async def _level_labels(self) -> bool:
        v = self.v
        orders = [label_order(v.node(side).label) for side in (0, 1)]
        lower = int(orders[1] < orders[0])
        if orders[0] == orders[1] or not v.ctx.keeps_versions or not v.ctx.writable(lower):
            return False
        await self._step(lower, None)
        v.link.sides[lower].label, v.link.replaying = v.node(lower).label, False
        return True

    async def _drop_history(self) -> bool:
        """A user turned versioning off. Follow, unless the other side has saved something since."""
        v, sides = self.v, self.v.link.sides
        for side, other in ((0, 1), (1, 0)):
            if sides[side].label and not v.node(side).label:
                untouched = v.node(other).label and v.node(other).label == sides[other].label
                if untouched and v.ctx.writable(other) and not await self.edited(other):
                    await v.guard(other)
                    await v.wrote(other, await self._versioned(other).drop_history(v.node(other)))
                    sides[side].label = sides[other].label = None
                    v.link.labels.clear()
                    return True
            if label_order(label := v.node(side).label) < label_order(sides[side].label):
                # Or its newest versions were deleted. Either way their labels will be used again.
                sides[side].label = sides[side].replayed_onto = label
                v.link.labels = [pair for pair in v.link.labels if label_order(pair[side]) <= label_order(label)]
        return False

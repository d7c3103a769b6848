"""The promises, as checks on a finished history. docs/testing.md gives the reason for each allowance."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import msgpack

from tests.simulation.history import (
    MARK_FIELD,
    REFERENCE,
    SYNC,
    USER,
    Calm,
    comment_field,
    is_access,
)

# They follow from other fields, so they need only end equal.
_DERIVED = (MARK_FIELD, "mime", "aspect/cm:titled", "aspect/cm:author", "aspect/cm:emailed")


class Violation(Exception):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


@dataclass
class Saved:
    """A value that somebody gave to a field."""

    value: object
    time: float
    holders: set = field(default_factory=set)  # the nodes that got it from this edit
    owed: bool = True  # otherwise it may end as the current value, but need not be kept


def read_conflicts(history, records):
    """By family: (field, the two values) of each conflict record among these stored records."""
    found = defaultdict(list)
    for record in records:
        _, kind, fields = msgpack.unpackb(record)
        if kind == "Conflict":
            options = {"use_list": False, "ext_hook": lambda _, id: history.family(id.decode())}
            values = [msgpack.unpackb(value, **options) for value in fields["values"]]
            name = fields["field"].removesuffix(" clash")
            if name.startswith("extra/comment/"):
                name = comment_field(next(filter(None, values))["text"])[0]
                values = [value and comment_field(value["text"])[1] for value in values]
            for family in dict.fromkeys(map(history.family, fields["ids"])):
                found[family].append((name, values))
    return found


class Checks:
    """`window` is the time, in seconds, between the sync's last read and a write that no lock can guard.

    `interrupted` says that the sync may have missed the answer to a write.
    """

    def __init__(self, history, records, window, interrupted):
        self.history, self.family, self.window = history, history.family, window
        self.interrupted = interrupted
        self.conflicts = read_conflicts(history, records)
        self.saved = defaultdict(list)  # by family and field: what no user has replaced
        self.known = defaultdict(set)  # by family and field: every value that a user or a server ever gave
        self.overwritten = {}  # by node and field: what the sync's last write replaced
        self.removed, self.dropped, self.returns = set(), set(), Counter()
        self.final = defaultdict(list)  # by family: its nodes on the first side, which equals the second
        for facts in history.nodes[0].values():
            self.final[self.family(facts.id)].append(facts)

    def run(self):
        self.replay()
        self.check_merges()
        self.check_duplicates()
        self.check_values()
        self.check_histories()
        self.check_deletes()

    def edits(self, change):
        for name, *values in change.differences():
            if name == "parent":
                yield name, *(value and self.family(value) for value in values)
            elif name not in _DERIVED:
                yield self.field(name), *values

    def field(self, name):
        """The same on both sides."""
        return f"{REFERENCE}{self.family(name.removeprefix(REFERENCE))}" if name.startswith(REFERENCE) else name

    # What is owed to users, and what the sync may write

    def replay(self):
        held = defaultdict(set)  # by node and field: every value that it has had
        for change in self.history.changes:
            id = change.node.id
            family, returned = self.family(id), change.before is None and (id, "name") in held
            if change.by == SYNC:
                self.sync_wrote(change, family)
            elif change.after is None:
                self.removed.add(family)
                self.release(family, change.before)
            else:
                self.returns[family] += returned
                self.user_saved(change, family, held, returned)
            for name, _, new in self.edits(change):
                held[id, name].add(new)
        for time, side, id in self.history.strays:
            self.check_stray(time, side, id)

    def release(self, family, facts):
        """A user deleted this, and so had no more use for anything in it."""
        for name, value in facts.fields.items():
            self.forgive(family, self.field(name), self.family(value) if name == "parent" else value)
        self.release_versions(family, [content for _, content in facts.versions])

    def release_versions(self, family, contents):
        for content in contents:
            self.forgive(family, "version", content)
            self.forgive(family, "content", content)

    def forgive(self, family, name, value):
        for saved in self.saved[family, name]:
            saved.owed &= saved.value != value

    def user_saved(self, change, family, held, returned):
        id, owed = change.after.id, change.by == USER and not returned
        for name, old, new in self.edits(change):
            if change.before:
                self.forgive(family, name, old)
            # These writes carry no stamp, so one that a user has undone looks like one that never landed.
            unwitnessed = self.interrupted and (is_access(name) or name in ("name", "parent", "owner"))
            if change.before and not (unwitnessed and new == self.overwritten.get((id, name), old)):
                kept = [saved for saved in self.saved[family, name] if saved.value != old or id not in saved.holders]
                self.saved[family, name] = kept
            # A change and its undoing may both fall between two looks of the sync.
            fresh = new is not None and new not in held[id, name]
            self.saved[family, name].append(Saved(new, change.time, {id}, owed and fresh))
            self.known[family, name].add(new)
        earlier = change.before.versions if change.before else ()
        for _, content in change.after.versions[len(earlier) :]:
            self.saved[family, "version"].append(Saved(content, change.time, {id}, owed))
            self.saved[family, "content"].append(Saved(content, change.time, {id}, owed=False))
            self.known[family, "content"].add(content)
        if earlier and not change.after.versions:
            self.dropped.add(family)
            current = change.after.fields["content"]
            self.release_versions(family, [content for _, content in earlier if content != current])
            self.forgive(family, "version", current)

    def sync_wrote(self, change, family):
        id, gone = change.node.id, change.after is None
        with_folder = gone and (change.before.folder or self.went_with_folder(change))
        if with_folder and self.was_just_moved(change):
            self.removed.add(family)
            self.release(family, change.before)
        for name, old, new in self.edits(change):
            self.overwritten[id, name] = old
            unguarded = with_folder or change.node.folder or is_access(name) or name.startswith(REFERENCE)
            for saved in list(self.saved[family, name]):
                if saved.value == new:
                    saved.holders.add(id)
                elif saved.value == old and unguarded and change.time - saved.time <= self.window:
                    saved.owed = False
                    self.saved[family, name].append(Saved(new, saved.time, {id}, owed=False))
            if new not in (None, b"", *self.known[family, name]) and not self.is_own_work(family, name, new):
                raise Violation("invented", f"{family} was given the {name} {new!r}")
        for saved in self.saved[family, "version"] if with_folder else ():
            saved.owed &= change.time - saved.time > self.window
        for label, content in change.after.versions if change.after else ():
            if content not in self.known[family, "content"]:
                raise Violation("invented", f"version {label} of {family} holds {content!r}")

    def was_just_moved(self, change):
        """Whether a user moved the node, or a folder that holds it, in the window before this change."""
        return any(
            (other.by, other.side, other.node.id) == (USER, change.side, change.node.id)
            and other.before
            and other.after
            and other.before.above != other.after.above
            and 0 <= change.time - other.time <= self.window
            for other in self.history.changes
        )

    def went_with_folder(self, change):
        return any(
            other.time == change.time and other.after is None and other.before.id in change.before.above
            for other in self.history.changes
        )

    def is_own_work(self, family, name, value):
        if name == "name":  # a name with a tag in brackets, which makes room for another node
            return " (" in value
        return name == "owner" and value == "admin"

    def check_stray(self, time, side, id):
        """The sync wrote to a node that a user had just moved out of the root, with or without its folder."""
        family = self.family(id)
        left = [c.time for c in self.history.changes if (c.side, c.by, c.after) == (side, USER, None)]
        if any(0 <= time - when <= self.window for when in left):
            for (owner, _), values in self.saved.items():
                for saved in values if owner == family else ():
                    saved.owed &= saved.time > time
            self.removed.add(family)

    # The checks

    def check_merges(self):
        """Two nodes become one only if they had one name, and as files the same bytes."""
        looks = defaultdict(set)
        for change in self.history.changes:
            if change.by == USER and change.after:
                mark, fields = self.history.first_mark(change.after.id), change.after.fields
                looks[self.family(change.after.id), mark].add((fields["name"].lower(), fields.get("content")))
        for (family, mark), seen in looks.items():
            others = [each for (kin, other), each in looks.items() if kin == family and other != mark]
            contents = {content for _, content in seen}
            if others and not any(content in contents for each in others for _, content in each):
                raise Violation("merged", f"{mark} was made one with a different node, {family}")

    def check_duplicates(self):
        for family, nodes in self.final.items():
            if len(nodes) > 1 + self.returns[family] + self.was_parted(family):
                raise Violation("duplicate", f"{family} is there as {[node.fields['name'] for node in nodes]}")

    def was_parted(self, family):
        """Whether the sync itself wrote a node of the family to somewhere outside the root, whence it can return."""
        return sum(self.family(id) == family for _, _, id in self.history.strays)

    def check_values(self):
        for (family, name), values in list(self.saved.items()):
            nodes = self.final[family]
            if name.startswith(REFERENCE) and name.removeprefix(REFERENCE) in self.removed:
                continue  # the server cuts the references to what is deleted
            current = [{self.field(each): value for each, value in node.fields.items()}.get(name) for node in nodes]
            current = list(map(self.family, current)) if name == "parent" else current
            recorded = [value for each, pair in self.conflicts[family] if each == name for value in pair]
            for saved in values:
                if name in ("content", "version"):
                    # A history that was dropped and begun again reuses its labels, and only its newest bytes travel.
                    sides = any if name == "version" and family in self.dropped else all
                    kept = sides(saved.value in self.bytes_of(family, side) for side in (0, 1))
                else:
                    kept = saved.value in current or saved.value in recorded
                if saved.owed and not kept:
                    raise Violation("lost", f"the {name} {saved.value!r} of {family}, which ends with {current}")
            settled = name == "version" or family in self.removed or (recorded and not name.startswith("property"))
            if values and nodes and not settled and current[0] not in [saved.value for saved in values]:
                raise Violation("undone", f"{family} ends with the {name} {current[0]!r}, which users had replaced")

    def bytes_of(self, family, side):
        nodes = [facts for facts in self.history.nodes[side].values() if self.family(facts.id) == family]
        return [content for node in nodes for _, content in (*node.versions, (None, node.fields.get("content")))]

    def check_histories(self):
        """Versions made on one side only arrive once each, in order, with their labels."""
        sides = defaultdict(set)
        for change in self.history.changes:
            if change.by == USER and change.after and not change.after.folder:
                before, family = change.before, self.family(change.after.id)
                bytes_now = change.after.versions, change.after.fields["content"]
                if not before or (before.versions, before.fields["content"]) != bytes_now:
                    sides[family].add(change.side)
        for family in sides:
            if len(sides[family]) == 1 and family not in self.dropped | self.removed:
                first, second = (
                    [facts.versions for facts in nodes.values() if self.family(facts.id) == family]
                    for nodes in self.history.nodes
                )
                if first != second:
                    raise Violation("versions", f"{family} has {first} and {second}")

    def check_deletes(self):
        """What a user deleted stays deleted, unless somebody has worked on it, or in it, on the other side."""
        touched, pending = (set(), set()), {}
        for entry in [*self.history.log, Calm(0)]:
            if isinstance(entry, Calm):
                for family, side in pending.items():
                    wanted = family in touched[1 - side] or self.returns[family] or self.was_displaced(family)
                    if self.final[family] and not wanted and not self.holds_a_displaced_node(family):
                        raise Violation("undeleted", f"{family} is back, though nobody needed it")
                touched = (set(), set())
                pending = {family: side for family, side in pending.items() if not self.final[family]}
            elif entry.after is None:
                # A folder comes back from the trashcan with all that went there in it.
                if entry.by == USER and not any(self.returns[self.family(id)] for id in entry.before.above):
                    pending.setdefault(self.family(entry.before.id), entry.side)
            elif entry.by == SYNC and self.returns[self.family(entry.after.id)]:
                touched[entry.side].update(map(self.family, entry.after.above))
            elif (entry.by != SYNC and entry.edits_the_node) or self.family(entry.after.id) in touched[entry.side]:
                touched[entry.side].update(map(self.family, (*entry.after.above, entry.after.id)))

    def was_displaced(self, family):
        """Whether the sync renamed or moved it to settle a conflict, which is as good as an edit."""
        return any(name in ("name", "parent") for name, _ in self.conflicts[family])

    def holds_a_displaced_node(self, family):
        return any(
            family in map(self.family, change.after.above)
            for change in self.history.changes
            if change.by == SYNC and change.after and self.was_displaced(self.family(change.after.id))
        )

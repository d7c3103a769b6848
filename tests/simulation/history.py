"""Every state that any node has been in, and who put it there, taken from inside the two simulators.

Like the checks that read it, this imports nothing of the engine or the connector.
"""

from typing import NamedTuple

from tests.simulation.desk import EDITORS, MARK, READERS
from tests.simulation.users import TEXTS

USER, SYNC, SERVER = "user", "sync", "server"
MARK_FIELD = f"property/{MARK}"
REFERENCE = "reference/"
TEXT_FIELDS = tuple(f"property/{name}" for name in (*TEXTS, "cm:addressees"))
_ASPECTS = frozenset(("cm:titled", "cm:author", "cm:partable", "cm:emailed", "cm:summarizable"))


class Facts(NamedTuple):
    id: str
    folder: bool
    # All that must end equal on the two sides, under the names that conflict records use. "parent" is an id.
    fields: dict
    versions: tuple  # (label, bytes), oldest first
    lock: str | None  # the holder of a stored lock
    above: tuple  # ids, from the root down
    readers: frozenset


class Change(NamedTuple):
    time: float
    side: int
    by: str
    # None while the node is deleted or outside the root.
    before: Facts | None
    after: Facts | None

    @property
    def node(self):
        return self.after or self.before

    @property
    def edits_the_node(self):
        """False if only a folder above it has changed."""
        states = [facts and (facts.fields, facts.versions, facts.lock) for facts in (self.before, self.after)]
        return states[0] != states[1]

    def differences(self):
        """(field, old value, new value)"""
        old, new = (facts.fields if facts else {} for facts in (self.before, self.after))
        return [(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)]


class Calm(NamedTuple):
    """The sides were equal, and the sync had nothing left to do."""

    time: float


def is_access(field):
    return field == "inherit" or field.startswith("acl/")


def comment_field(text):
    name, _, value = text.rpartition(">")[2].partition("=")
    return f"comment/{name}", value


def _facts(view, node, above, now_ms):
    properties, (entries, inherits) = node.properties, node.permissions
    folder = node.type in ("cm:folder", "dl:dataList")
    fields = {"name": node.name, "parent": above[-1], "type": node.type}
    fields["owner"] = properties.get("cm:owner") or properties["cm:creator"]
    for field in (MARK_FIELD, *TEXT_FIELDS):
        value = properties.get(field.removeprefix("property/"))
        if value := value.get("en") if isinstance(value, dict) else value:
            fields[field] = value if isinstance(value, str) else tuple(value)
    fields |= {f"aspect/{name}": True for name in node.aspects if name in _ASPECTS}
    for authority, *grant in sorted(entries):
        fields[f"acl/{authority}"] = (*fields.get(f"acl/{authority}", ()), tuple(grant))
    for tag in properties.get("cm:taggable") or ():
        fields[f"extra/tag/{view.node(tag.rpartition('/')[2]).name}"] = True
    for forum in node.children if "fm:discussable" in node.aspects else ():
        for post in forum.walk() if forum.type == "fm:forum" else ():
            if post.type == "fm:post":
                name, text = comment_field(post.content.decode())
                fields[name] = fields.get(name, "") + text  # so that a second copy of it shows
    fields |= {REFERENCE + target: True for target, kind in node.targets if kind == "cm:references"}
    if not inherits:
        fields["inherit"] = False
    if not folder:
        fields["content"] = node.content or b""
        if fields["content"]:
            fields["mime"] = properties["cm:content"].mimetype
    versions = tuple((label, version.content or b"") for label, version in node.versions.items())
    expired = (properties.get("cm:expiryDate") or now_ms + 1) <= now_ms
    readers = frozenset(filter(node.readable_by, READERS))
    return Facts(node.id, folder, fields, versions, None if expired else properties.get("cm:lockOwner"), above, readers)


class History:
    def __init__(self, simulators, roots, clock):
        self.simulators, self.roots, self.clock = simulators, roots, clock
        self.log = []  # of Change and Calm
        self.nodes = ({}, {})  # by side and id: the Facts of all that is under the root now
        self.strays = []  # (time, side, id) of the sync's writes to nodes that had left the root
        self.commits = 0  # other than users'
        self._marks = dict.fromkeys(roots, "root")
        self._merged = {}
        for side, simulator in enumerate(simulators):
            simulator.after_commit.append(lambda commit, side=side: self._committed(side, commit))

    def _committed(self, side, commit):
        if commit.user in EDITORS:
            return  # an action can take several requests, and is looked at as one
        by = SERVER if commit.user == "System" else SYNC
        self.commits += 1
        view = self.simulators[side].view
        for id in commit.nodes:
            node = view.node(id)
            if id in self._marks or (node and (MARK in node.properties or node.type == "fm:post")):
                if (
                    by == SYNC
                    and not self.look(side, by)
                    and id not in self.nodes[side]
                    and node
                    and MARK in node.properties
                ):
                    self._marks.setdefault(id, node.properties[MARK])
                    self.strays.append((self.clock(), side, id))
                elif by == SERVER:
                    self.look(side, by)
                return
        if commit.acls_changed:
            self.look(side, by)

    def look(self, side, by):
        """Log, and return, whatever has changed on a side since the last look."""
        simulator, before, after = self.simulators[side], self.nodes[side], {}
        now_ms = self.clock() * 1000 + simulator.faults.clock_skew_ms
        folders = [(simulator.view.node(self.roots[side]), (self.roots[side],))]
        for folder, above in folders:
            for node in folder.children:
                if "cm:workingcopy" not in node.aspects and node.type != "fm:forum":
                    facts = after[node.id] = _facts(simulator.view, node, above, now_ms)
                    folders += [(node, (*above, node.id))] if facts.folder else []
                    mark = facts.fields.get(MARK_FIELD)
                    if self._marks.setdefault(node.id, mark) != mark and by == SYNC:
                        self._merge(node.id, mark)
        changed = [id for id in before | after if before.get(id) != after.get(id)]
        changes = [Change(self.clock(), side, by, before.get(id), after.get(id)) for id in changed]
        self.log += changes
        for change in changes if by == SYNC else ():
            # It has gone from the root but not to the trashcan: it was moved into a folder that had left.
            if change.after is None and (node := simulator.view.node(change.node.id)) and not node.trashed:
                self.strays.append((change.time, side, node.id))
        before.clear()
        before.update(after)
        return changes

    def _merge(self, id, mark):
        if (ours := self.family(id)) != (theirs := self._top(mark)):
            self._merged[ours] = theirs

    def _top(self, mark):
        while mark in self._merged:
            mark = self._merged[mark]
        return mark

    def first_mark(self, id):
        return self._marks.get(id)

    def family(self, id):
        """The same for a node and its copies, and for two nodes that the sync has made one."""
        return self._top(self._marks.get(id))

    @property
    def changes(self):
        return [entry for entry in self.log if isinstance(entry, Change)]

    def tree(self, side):
        """What the side holds now, by path, in a form that is equal on two sides that are in step."""
        nodes, tree = self.nodes[side], {}
        paths = {id: "/".join(nodes[each].fields["name"] for each in (*nodes[id].above[1:], id)) for id in nodes}
        for id, facts in nodes.items():
            fields = tree[paths[id]] = {"label": facts.versions[-1][0] if facts.versions else None, "lock": facts.lock}
            for name, value in facts.fields.items():
                if not name.startswith((REFERENCE, "parent")):
                    fields[name] = value
                elif target := paths.get(name.removeprefix(REFERENCE)):
                    fields[REFERENCE + target] = value
        return tree

    def differences(self):
        first, second = self.tree(0), self.tree(1)
        found = [f"{path} is on one side only" for path in sorted(first.keys() ^ second.keys())]
        for path, fields in first.items():
            other = second.get(path, fields)
            found += [
                f"{path} has {name} {fields.get(name)!r} and {other.get(name)!r}"
                for name in fields | other
                if fields.get(name) != other.get(name)
            ]
        return found

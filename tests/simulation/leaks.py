"""The check that the sync never shows a node, or a value in it, to somebody whom no user has shown it to."""

from collections import defaultdict

from tests.simulation.checks import Violation
from tests.simulation.history import SYNC, TEXT_FIELDS, USER, Calm, is_access


class Leaks:
    """A secret is a family and a value. A revocation takes time to travel, so it counts from the next calm."""

    def __init__(self, history, window):
        self.history, self.family, self.window = history, history.family, window
        self.nodes = {}  # by side and id: its latest facts, also after it has gone
        self.sides = defaultdict(set)  # by secret: where it has been
        self.last_change_of_access = float("-inf")
        self.start_afresh({})

    def start_afresh(self, present):
        self.shown = defaultdict(set)  # by secret: who could read it at any time since the last calm
        self.opened = (set(), set())  # by side: the families whose access or place a user has changed since then
        self.worked_in = (set(), set())  # and those in or below which a user has changed anything
        for (side, _), facts in present.items():
            self.show(side, facts)

    def secrets(self, facts):
        values = [facts.fields.get(name) for name in ("content", *TEXT_FIELDS)]
        values += [content for _, content in facts.versions]
        return [(self.family(facts.id), value) for value in ("it exists", *values) if value]

    def show(self, side, facts):
        for secret in self.secrets(facts):
            self.shown[secret] |= facts.readers
            self.sides[secret].add(side)

    def run(self):
        present = {}
        for entry in self.history.log:
            if isinstance(entry, Calm):
                self.start_afresh(present)
            elif entry.after is None:
                del present[entry.side, entry.before.id]
            else:
                if entry.by == USER:
                    self.note(entry)
                elif entry.by == SYNC and entry.time - self.last_change_of_access > self.window:
                    self.judge(entry)
                present[entry.side, entry.after.id] = self.nodes[entry.side, entry.after.id] = entry.after
                self.show(entry.side, entry.after)

    def note(self, change):
        after = change.after
        if change.edits_the_node:
            self.worked_in[change.side].update(map(self.family, (*after.above, after.id)))
        if any(is_access(name) or name in ("parent", "owner") for name, _, _ in change.differences()):
            self.opened[change.side].add(self.family(after.id))
            self.last_change_of_access = change.time if change.before else self.last_change_of_access

    def judge(self, change):
        side, after = change.side, change.after
        before = self.nodes.get((side, after.id))
        held, secrets = self.secrets(before) if before else [], self.secrets(after)
        # The changes of access that users made on the two sides add up, to a result that neither side has had.
        if before and not self.opened[side].isdisjoint(map(self.family, (*after.above, after.id))):
            return
        if secrets == held and not (change.before and any(is_access(name) for name, _, _ in change.differences())):
            # It was moved, restored or given away, or a folder above it was opened. Its edits may follow.
            if self.family(after.id) in self.worked_in[side]:
                return
            secrets = secrets[:1]
        for secret in secrets:
            extra = after.readers - self.shown[secret]
            if extra and not (secret in held and 1 - side not in self.sides[secret]):
                raise Violation("leak", f"{sorted(extra)} can read {secret} on side {side}")

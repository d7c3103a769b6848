"""Which events of one partition are finished. They finish in any order, and Kafka commits a single offset.

We commit the first unfinished offset, so no event is ever passed over. The commit's note lists the other unfinished
ones. With it, the next owner does not redo all that finished behind one long transfer, and the backlog is exact.
"""

from itertools import islice

from bothways.errors import Halted

NOTE_PREFIX = "open:"
# A broker takes notes of up to 4,096 characters by default.
MAX_LISTED = 300


class Progress:
    def __init__(self, start: int, note: str = "") -> None:
        listed = note.removeprefix(NOTE_PREFIX).split(",") if note.startswith(NOTE_PREFIX) else ["0"]
        *unfinished, self._frontier = (start + int(distance) for distance in listed)
        # Below the frontier an event is finished unless it is here. A dict keeps them in order.
        self._unfinished = dict.fromkeys(unfinished)
        self.expected = start

    def is_open(self, offset: int) -> bool:
        return offset >= self._frontier or offset in self._unfinished

    def backlog(self, end: int) -> int:
        return len(self._unfinished) + max(0, end - self._frontier)

    def receive(self, offset: int) -> bool:
        """Note a delivery. True if the event is to be handled."""
        if offset > self.expected:
            raise Halted(f"events {self.expected} to {offset - 1} were not delivered")
        if offset < self.expected:
            return False
        self.expected += 1
        if offset >= self._frontier:
            self._frontier = self.expected
            self._unfinished[offset] = None
        return offset in self._unfinished

    def finish(self, offset: int) -> None:
        del self._unfinished[offset]

    def checkpoint(self) -> tuple[int, str]:
        """The offset and note to commit. If the list is cut short, all from there on counts as unfinished."""
        listed = [*islice(self._unfinished, MAX_LISTED + 1), self._frontier][: MAX_LISTED + 1]
        return listed[0], NOTE_PREFIX + ",".join(str(offset - listed[0]) for offset in listed)

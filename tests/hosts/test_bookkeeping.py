"""Properties of the small structures that no-loss rests on."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.agents.hosts.kafka.progress import MAX_LISTED, Progress
from bothways.agents.hosts.timers import Timers
from bothways.errors import Halted
from bothways.tables.mirror import FENCE, Change, Mirror, StoredRow
from bothways.tables.rocks import open_exclusive

quick = settings(derandomize=True, deadline=None, max_examples=150)
fresh = (f"n{n}/" for n in itertools.count())


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    opened = open_exclusive(tmp_path_factory.mktemp("db"), "db")
    yield opened
    opened.close()


@quick
@given(st.lists(st.tuples(st.integers(0, 40), st.sets(st.integers(0, 39))), max_size=5))
def test_each_owner_gets_exactly_the_events_that_no_earlier_one_finished(owners):
    checkpoint, finished = (0, ""), set()
    for reach, finishes in owners:
        progress = Progress(*checkpoint)
        assert progress.backlog(40) == 40 - len(finished)
        received = {offset for offset in range(checkpoint[0], reach) if progress.receive(offset)}
        assert received == set(range(reach)) - finished
        for offset in received & finishes:
            progress.finish(offset)
            finished.add(offset)
        checkpoint = progress.checkpoint()


def test_a_note_that_would_be_too_long_counts_the_rest_as_unfinished():
    progress = Progress(0)
    for offset in range(4 * MAX_LISTED):
        progress.receive(offset)
        if offset % 2:
            progress.finish(offset)
    offset, note = progress.checkpoint()
    assert len(note) < 4096
    successor = Progress(offset, note)
    assert all(successor.is_open(offset) for offset in range(0, 4 * MAX_LISTED, 2))


def test_a_skipped_event_is_a_fault_and_a_repeated_one_is_not():
    with pytest.raises(Halted, match="events 5 to 6 were not delivered"):
        Progress(5).receive(7)
    progress = Progress(5)
    assert [progress.receive(offset) for offset in (5, 6, 5)] == [True, True, False]


def test_a_row_knows_a_repeat_from_a_new_event_in_a_new_topic():
    row = StoredRow(b"", None, (10, 5000))
    assert [row.includes(*place) for place in [(10, 5000), (3, 4000), (11, 5000), (3, 6000)]] == [1, 1, 0, 0]


@quick
@given(st.lists(st.none() | st.tuples(st.sampled_from([b"a/1", b"a/2"]), st.booleans(), st.booleans())), st.data())
def test_a_mirror_keeps_only_what_the_owner_of_the_moment_wrote(db, steps, data):
    changes, epochs, expected, shadowed = [Change(0, FENCE, b"", -1)], [-1, 0], {}, set()
    for offset, step in enumerate(steps, 1):
        if step is None:
            changes.append(Change(offset, FENCE, b"", -1))
            epochs.append(offset)
            continue
        key, deletes, late = step
        changes.append(Change(offset, key, None if deletes else b"%d" % offset, epochs[-2 if late else -1]))
        if late:
            shadowed.add(key)
        else:
            shadowed.discard(key)
            expected[key] = changes[-1].value
    place = next(fresh), 0
    Mirror(db, place, holds_rows=False).apply(changes[: data.draw(st.integers(0, len(changes)))])
    reopened = Mirror(db, place, holds_rows=False)
    reopened.apply(changes)
    assert dict(reopened.items()) == {key: value for key, value in expected.items() if value}
    assert set(reopened.shadowed()) == shadowed


@quick
@given(st.lists(st.tuples(st.integers(-5, 20), st.integers(0, 20)), max_size=60))
def test_each_timer_comes_up_once_and_never_early_even_if_the_clock_steps_back(db, steps):
    timers, waiting = Timers(db, next(fresh).encode()), {}
    for number, (due, now) in enumerate(steps):
        db.put(timers.entry(due, now), b"%d" % number)
        waiting[b"%d" % number] = max(due, now)
        for entry, key in timers.take(now, 1000):
            assert waiting.pop(key) <= now
            if int(key) % 2:
                timers.remove(entry)
        assert all(when > now for when in waiting.values())

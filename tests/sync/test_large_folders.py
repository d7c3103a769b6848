"""Listings that do not fit in memory are matched just as small ones are."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.agents import spill


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["set", "pop", "discard"]), st.sampled_from(["a", "b", "é", "\udc80", "\0"])))
)
def test_a_spill_holds_what_a_dict_would(steps):
    before, spill.IN_MEMORY = spill.IN_MEMORY, 2
    try:
        held, expected = spill.Spill(), {}
        for number, (step, key) in enumerate(steps):
            if step == "set":
                held[key] = expected[key] = number
            elif step == "pop":
                assert held.pop(key) == expected.pop(key, None)
            else:
                held.discard(key)
                expected.pop(key, None)
            assert (bool(held), sorted(held.values())) == (bool(expected), sorted(expected.values()))
    finally:
        spill.IN_MEMORY = before


def test_folders_that_spill_are_linked_and_walked(world, a, b, monkeypatch):
    monkeypatch.setattr(spill, "IN_MEMORY", 1)
    world.settings, world.rules = {"tracking_secret": None}, {"walk": 0.5}
    b.folder()
    for side, names in ((a, "abcd"), (b, "cdef")):
        for name in names:
            side.file(name, name.encode())
    world.sync()
    a.delete("c")
    world.run(2)
    world.sync()
    assert [name for name in "abcdef" if b.node(name)] == list("abdef")

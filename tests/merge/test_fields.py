"""The merge rules, for all small inputs that Hypothesis can think of."""

from datetime import UTC, datetime
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from bothways.fingerprints import fingerprint, fingerprints, pack_value, unpack_value
from bothways.merge.access import no_wider, openness
from bothways.merge.fields import View, changed_fields, merge
from bothways.merge.versions import next_label, note_of, noted
from bothways.nodes import Entry, Permissions, Ref, Version, label_order

seeded = settings(derandomize=True, database=None, deadline=None)
grants = st.sampled_from([(("Consumer", True),), (("Editor", True),), (("Consumer", False),)])
fields = st.fixed_dictionaries(
    {}, optional={"property/a": st.integers(0, 2), "property/b": st.integers(0, 2), "acl/ann": grants}
)
sides = st.integers(0, 1)


def merged(base, here, there, winner):
    ends = [dict(here), dict(there)]
    plan = merge([View(end, changed_fields(fingerprints(base), end), set()) for end in ends], winner, lambda *_: None)
    for end, writes in zip(ends, plan.writes, strict=True):
        end.update({name: write.value for name, write in writes.items()})
    return plan, [{name: value for name, value in end.items() if value is not None} for end in ends]


@seeded
@given(fields, fields, fields, sides)
def test_both_sides_end_equal_and_an_edit_is_kept_or_reported(base, here, there, winner):
    plan, (first, second) = merged(base, here, there, winner)
    assert first == second
    for side, edits in enumerate((here, there)):
        for name in {*base, *edits, *first}:
            lost = edits.get(name) not in (base.get(name), first.get(name))
            assert lost == ((side, name) in plan.conflicts)
            assert first.get(name) in (here.get(name), there.get(name))


@seeded
@given(fields, fields, fields, sides)
def test_the_order_of_the_sides_does_not_matter(base, here, there, winner):
    assert merged(base, here, there, winner)[1] == merged(base, there, here, 1 - winner)[1]


@seeded
@given(fields, fields, fields, sides)
def test_rival_permissions_end_at_the_stricter(base, here, there, winner):
    plan, (end, _) = merged(base, here, there, winner)
    if any(name == "acl/ann" for _, name in plan.conflicts):
        rivals = here.get("acl/ann"), there.get("acl/ann")
        assert end.get("acl/ann") == min(rivals, key=lambda value: openness("acl/ann", value))


def test_strictness_runs_from_a_deny_through_nothing_to_full_control():
    order = [(("Consumer", False),), None, *(((role, True),) for role in ("Consumer", "Editor", "Coordinator"))]
    ranks = [openness("acl/ann", value) for value in order]
    assert all(stricter < wider for stricter, wider in pairwise(ranks))


def test_a_value_that_names_an_unlinked_node_waits():
    views = [View({"property/see": Ref("x")}, {"property/see"}, set()), View({}, set(), set())]
    assert merge(views, 0, lambda *_: None).waiting == [(0, "property/see", "x")]
    assert merge(views, 0, lambda *_: "y").writes[1]["property/see"].value == Ref("y")


entries = st.builds(Entry, st.sampled_from(["ann", "staff"]), st.just("Consumer"), st.booleans())
chains = st.lists(st.builds(Permissions, st.booleans(), st.frozensets(entries, max_size=2)), min_size=1, max_size=3)


def reads(chain, authorities):
    """Alfresco's rule: each authority's nearest entry counts, and any deny beats any allow."""
    verdicts = {}
    for permissions in chain:
        for entry in sorted(permissions.entries):
            if entry.authority in authorities:
                verdicts.setdefault(entry.authority, entry.allowed)
        if not permissions.inherit:
            break
    return bool(verdicts) and all(verdicts.values())


@settings(seeded, max_examples=500)
@given(chains, chains, st.frozensets(entries, max_size=2), st.sets(st.sampled_from(["ann", "staff"])))
def test_no_wider_means_no_new_reader_whatever_the_root_and_the_groups(copy, original, root, authorities):
    top = [Permissions(False, root)]
    if no_wider(copy, original):
        assert reads(copy + top, authorities) <= reads(original + top, authorities)


scalars = st.text() | st.integers(-(2**63), 2**63 - 1) | st.booleans() | st.builds(Ref, st.text())
scalars |= st.datetimes(datetime(1, 1, 2), timezones=st.just(UTC))
values = st.recursive(
    scalars, lambda inner: st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner), max_leaves=5
)


@seeded
@given(values)
def test_a_value_survives_the_conflict_record(value):
    assert unpack_value(pack_value(value)) == value


def test_fingerprints_are_part_of_the_stored_format():
    assert fingerprint({"b": (Ref("x"), 1.5), "a": "é"}).hex() == "6dc01a8cc2eaab31"


labels = st.builds("{}.{}".format, st.integers(0, 12), st.integers(0, 12))


@seeded
@given(st.none() | labels, st.none() | labels)
def test_the_next_label_is_later_and_is_the_wanted_one_if_it_can_be(current, wanted):
    label = next_label(current, wanted)
    assert label_order(label) > label_order(current)
    assert label == wanted or label_order(wanted) <= label_order(current)


@seeded
@given(st.text(), labels, labels, st.text())
def test_a_note_is_read_back_whatever_the_comment_and_the_author(comment, label, source, author):
    version = Version(label, noted(comment, label, "sydney", source, author, 0), "", 0, 0)
    assert note_of(version, "sydney") == (label, source)
    assert note_of(version, "london") is None

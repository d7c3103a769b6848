"""Telling which of the files and folders that have appeared are those that have gone missing."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence

from bothways.connectors.files.index import Row
from bothways.connectors.files.stores.base import Item, Steps


def pair_up(missing: Sequence[Row], found: Mapping[Steps, Item]) -> dict[Steps, Row]:
    """By new path, the row that it was. `missing` has each row after its folder.

    A guess that is wrong costs no bytes, since a moved file's are compared again. One that is unsure is not made.
    """
    pairs: dict[Steps, Row] = {}
    lost = {row.id: row for row in missing}

    def match(folders: bool, old: Callable[[Row], Hashable], new: Callable[[Steps], Hashable]) -> None:
        groups: dict[Hashable, tuple[list[Row], list[Steps]]] = defaultdict(lambda: ([], []))
        for row in lost.values():
            if row.folder == folders and (key := old(row)):
                groups[key][0].append(row)
        for path, item in found.items():
            if item.folder == folders and path not in pairs and (key := new(path)) in groups:
                groups[key][1].append(path)
        for rows, paths in groups.values():
            if len(rows) == len(paths) == 1:
                pairs[paths[0]] = lost.pop(rows[0].id)

    if not (lost and found):
        return pairs
    match(False, lambda row: row.trace, lambda path: found[path].trace)
    match(False, lambda row: row.trace and (row.trace, row.disk), lambda path: (found[path].trace, path[-1]))

    # A folder is where most of its contents went. Deepest first, so that folders count as contents too.
    went: dict[str, Counter[Steps]] = defaultdict(Counter)
    for path, row in pairs.items():
        went[row.parent][path[:-1]] += 1
    sizes = Counter(row.parent for row in missing)
    for row in reversed(missing):
        for path, votes in went[row.id].most_common(1):
            if path in found and path not in pairs and (2 * votes >= sizes[row.id] or found[path].trace == row.trace):
                pairs[path] = lost.pop(row.id)
                went[row.parent][path[:-1]] += 1
    # A file system hands a deleted folder's number to the next one, so the time must agree as well.
    match(
        True,
        lambda row: row.modified and (row.trace, row.modified),
        lambda path: (found[path].trace, found[path].modified),
    )

    # Inside a moved folder, as anywhere, what has the same name is the same node.
    places = {(row.parent, row.disk, row.folder): row for row in lost.values()}
    for path in sorted(found.keys() - pairs.keys(), key=len):
        if (above := pairs.get(path[:-1])) and (same := places.pop((above.id, path[-1], found[path].folder), None)):
            pairs[path] = same
    return pairs

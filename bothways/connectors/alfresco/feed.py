"""The change feed: from lists of commits to pages of changes."""

import bisect
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any, NamedTuple

from bothways.connectors.alfresco import shapes
from bothways.connectors.alfresco.cursor import Commit, Place
from bothways.connectors.alfresco.dictionary import Dictionary
from bothways.connectors.alfresco.reader import Reader
from bothways.connectors.alfresco.session import STORE, Json, Session, node_path
from bothways.connectors.alfresco.tracking import LIVE, Recent, Tracking
from bothways.connectors.base import Change, Cursor, Page
from bothways.connectors.gather import Gatherer, alongside, both, shared, together
from bothways.errors import Flaky, NoFeed, Rejected

PAGE = 1000  # nodes
COMMITS = 500  # the server takes no more than 512 change sets at once
SWEEP_PAGE = 5000
# The server forgets deletes, and transactions that have no node left, after 30 days.
MEMORY = 29 * 86_400
POSITION_AGE = 1.0  # seconds
TRASHCAN = "archive://SpacesStore/"
TOMBSTONE = ["{http://www.alfresco.org/model/system/1.0}deleted"]


class Listing(NamedTuple):
    """The names that one of the two lists goes by."""

    endpoint: str
    key: str
    start: str
    end: str
    latest: str


TRANSACTIONS = Listing("transactions", "transactions", "fromCommitTime", "toCommitTime", "maxTxnCommitTime")
CHANGE_SETS = Listing("aclchangesets", "aclChangeSets", "fromTime", "toTime", "maxChangeSetCommitTime")


class Rewound(Exception):
    """The server lacks commits that we saw."""


class Feed:
    """The cursor holds a `Place` in each list, and as `todo` the transactions whose nodes are partly reported."""

    def __init__(self, session: Session, dictionary: Dictionary, tracking: Tracking, reader: Reader) -> None:
        self._session, self._dictionary, self._tracking, self._reader = session, dictionary, tracking, reader
        self._started = session.clock()
        self._position, self._positioned = 0, float("-inf")
        self._locate: Gatherer[None, None] = shared(lambda _: self._read_position())
        self._tombstones: tuple[list[int], list[tuple[int, str]]] = ([], [])
        # Our staging files. Their tombstones do not say where they were.
        self.unreported: Recent[str, None] = Recent()

    async def close(self) -> None:
        await self._locate.close()

    async def position(self) -> int:
        if abs(self._session.clock() - self._positioned) > POSITION_AGE:
            await self._locate(None)
        return self._position

    async def _read_position(self) -> None:
        try:
            self._note_position(await self._tracking.latest() if await self._tracking.works() else self._session.now())
        except NoFeed:
            self._note_position(self._session.now())

    def _note_position(self, time: int) -> None:
        self._position, self._positioned = max(self._position, time), self._session.clock()

    async def poll(self, cursor: Cursor | None) -> Page:
        if cursor is None:
            return Page([], await self._first_cursor())
        try:
            return await self._poll(cursor)
        except Rewound:
            self._tracking.forget()
            return Page([], await self._first_cursor(), rewound=True)

    async def _first_cursor(self) -> Cursor:
        # A feed that is switched off lists nothing, which must not pass for a place.
        places = together(map(self._first_place, (TRANSACTIONS, CHANGE_SETS)))
        transactions, change_sets = await alongside(places, self._tracking.latest())
        self._note_position(transactions.time)
        return self._cursor(transactions, change_sets, None)

    async def cursor_at(self, time: int, transaction: int) -> Cursor:
        await self._tracking.latest()
        if transaction:
            params = {"minTxnId": transaction, "maxResults": 1}
            listed = (await self._tracking.ask(TRANSACTIONS.endpoint, TRANSACTIONS.key, params=params))[
                TRANSACTIONS.key
            ]
            if not listed:
                return await self._first_cursor()
            time = listed[0]["commitTimeMs"]
        transactions, change_sets = await together(self._place_at(each, time) for each in (TRANSACTIONS, CHANGE_SETS))
        return self._cursor(transactions, change_sets, None)

    async def _place_at(self, listing: Listing, time: int) -> Place:
        # A place stands on a commit that exists. Any other would pass for a restore from backup.
        listed, _ = await self._list(listing, time, 1)
        if not listed:
            return await self._first_place(listing)
        first, now = listed[0].time, self._session.clock()
        return Place(time=first, start=first, floor=first, heard=now, swept=now)

    async def _first_place(self, listing: Listing) -> Place:
        _, latest = await self._list(listing, 0, 1, end=1)
        listed, _ = await self._list(listing, latest, SWEEP_PAGE)
        now = self._session.clock()
        place = Place(time=latest, start=latest, floor=latest, heard=now, swept=now)
        place.advance(listed, latest, now, SWEEP_PAGE)
        return place

    def _cursor(self, transactions: Place, change_sets: Place, todo: Json | None) -> Cursor:
        # Whole hours, so that an idle feed gives the same cursor again.
        polled = int(self._session.clock()) // 3600 * 3600
        return {"transactions": transactions.dump(), "change_sets": change_sets.dump(), "todo": todo, "polled": polled}

    async def _poll(self, cursor: Cursor) -> Page:
        transactions, change_sets = Place(**cursor["transactions"]), Place(**cursor["change_sets"])
        todo = cursor["todo"]
        gap = self._session.clock() - cursor["polled"] > MEMORY
        lists = both(
            self._follow(TRANSACTIONS, transactions, 0 if todo else COMMITS),
            self._follow(CHANGE_SETS, change_sets, COMMITS),
        )
        ((commits, more), (edits, more_edits)), (rows, todo) = await both(lists, self._next_rows(todo))
        if commits:
            todo = {
                "ids": [commit.id for commit in commits],
                "size": sum(commit.updates + commit.deletes for commit in commits),
                "deletes": any(commit.deletes for commit in commits),
                "burying": False,
                "after": 0,
            }
            changes, (rows, todo) = await both(self._acl_changes(edits), self._next_rows(todo))
        else:
            changes = await self._acl_changes(edits)
        changes += await self._changes(rows) if rows else []
        return Page(
            changes,
            self._cursor(transactions, change_sets, todo),
            more=more or more_edits or todo is not None,
            gap="the feed was last read about 30 days ago, and forgets deletes after that" if gap else None,
        )

    async def _follow(self, listing: Listing, place: Place, most: int) -> tuple[list[Commit], bool]:
        """Up to `most` new commits, and whether more are waiting."""
        now = self._session.clock()
        listed, latest = await self._list(listing, place.start, place.repeats + most + 1)
        if listing is TRANSACTIONS:
            await self._check_transactions(place, listed, latest)
        if latest < place.time or place.reuses_an_id(listed):
            raise Rewound
        new, more = place.advance(listed, latest, now, most)
        if len(new) < most and (start := place.sweep_from(now, self._started)) is not None:
            listed, _ = await self._list(listing, start, SWEEP_PAGE, end=place.start)
            new += place.take_sweep(listed, len(listed) == SWEEP_PAGE, now, most - len(new))
        return new, more or place.sweep is not None

    async def _check_transactions(self, place: Place, listed: list[Commit], latest: int) -> None:
        if not listed:
            await self._tracking.latest()
        self._tracking.note_open()
        self._note_position(latest)
        # The server purges by its clock, however long it has been idle.
        purgeable = max(latest, self._session.now()) - place.time >= MEMORY * 1000
        if all(commit.time != place.time for commit in listed) and not purgeable:
            # The last one we saw is no longer listed. Either its nodes have changed again, or it never happened.
            key = "nextTransactionCommitTimeMs"
            answer = await self._tracking.ask("nextTransaction", key, params={"fromCommitTime": place.time - 1})
            if answer[key] != place.time:
                raise Rewound

    async def _list(self, listing: Listing, start: int, most: int, end: int | None = None) -> tuple[list[Commit], int]:
        params = {listing.start: start, "maxResults": most} | ({} if end is None else {listing.end: end})
        answer = await self._tracking.ask(listing.endpoint, listing.key, params=params)
        commits = [
            Commit(item["commitTimeMs"], item["id"], item.get("updates", 0), item.get("deletes", 0))
            for item in answer[listing.key]
        ]
        return commits, answer.get(listing.latest, 0)

    async def _acl_changes(self, edits: list[Commit]) -> list[Change]:
        if not edits:
            return []
        body = {"aclChangeSetIds": [commit.id for commit in edits]}
        acls = (await self._tracking.ask("acls", "acls", params={"maxResults": 0}, json=body))["acls"]
        if not acls:
            await self._tracking.latest()
        return [Change(f"acl:{id}", permissions=True) for id in sorted({acl["id"] for acl in acls})]

    async def _nodes(self, transactions: list[int], **filters: Any) -> list[Json]:
        rows: list[Json] = (await self._tracking.ask("nodes", "nodes", json={"txnIds": transactions} | filters))[
            "nodes"
        ]
        if not rows:
            await self._tracking.latest()  # switched off in between, it would answer the same
        return rows

    async def _living(self, transactions: list[int], deletes: bool, after: int, **filters: Any) -> list[Json]:
        # The server takes half a minute to refuse a filter on a type that no node has ever had.
        filters |= {"excludeNodeTypes": TOMBSTONE} if deletes else {}
        return await self._nodes(transactions, **filters, fromNodeId=after + 1, maxResults=PAGE)

    async def _next_rows(self, todo: Json | None) -> tuple[list[Json], Json | None]:
        """A page of the rows of `todo`, and what is then left of it. Tombstones come last."""
        if todo is None:
            return [], None
        ids, after = todo["ids"], todo["after"]
        if todo["size"] <= PAGE:
            return sorted(await self._nodes(ids, **LIVE), key=lambda row: row["status"] == "d"), None
        if not todo["burying"]:
            rows = await self._living(ids, todo["deletes"], after, **LIVE)
            if len(rows) == PAGE:
                return rows, todo | {"after": rows[-1]["id"]}
            return rows, todo | {"burying": True, "after": 0} if todo["deletes"] else None
        # Tombstones are sorted by an id that they do not show, so the server cannot page them.
        if self._tombstones[0] != ids or not after:
            rows = await self._nodes(ids, **LIVE, includeNodeTypes=TOMBSTONE)
            self._tombstones = ids, sorted((row["id"], row["nodeRef"]) for row in rows)
        dead = self._tombstones[1]
        start = bisect.bisect(dead, after, key=lambda pair: pair[0])
        rows = [{"id": id, "nodeRef": ref, "status": "d"} for id, ref in dead[start : start + PAGE]]
        if start + PAGE < len(dead):
            return rows, todo | {"after": rows[-1]["id"]}
        self._tombstones = [], []
        return rows, None

    async def _changes(self, rows: list[Json]) -> list[Change]:
        rows = [row for row in rows if shapes.row_id(row) not in self.unreported]
        living = [row for row in rows if row["status"] == "u"]
        for row in living:
            self._tracking.note(row)
        changes, memberships = [], False
        owners = {self._tracking.owners.get(shapes.row_id(row)) for row in rows if row["status"] == "d"}
        for row, found in zip(living, await together(self._tracking.row(row["id"]) for row in living), strict=True):
            id = shapes.row_id(row)
            if found is None or found.id != id:
                changes.append(Change(id))
            elif found.syncs:
                changes.append(Change(id, found.node))
                if found.node and found.node.type == "cm:dictionaryModel":
                    self._dictionary.forget()
            elif found.owner:
                owners.add(found.owner)
                self._tracking.owners.put(id, found.owner)
            else:
                memberships |= found.authority
        # The row of a member who has left a site does not say which.
        changes += await self._sites() if memberships else []
        unseen = sorted(filter(None, owners - {change.id for change in changes}))
        changes += filter(None, await together(map(self._owner, unseen)))
        changes += [Change(shapes.row_id(row), gone=True) for row in rows if row["status"] == "d"]
        return [change for change in changes if change.id not in self.unreported]

    async def _owner(self, id: str) -> Change | None:
        try:
            node = await self._reader.glance(id)
        except (Flaky, Rejected):
            return Change(id)
        return Change(id, replace(node, partial=True, revision=None)) if node else None

    async def _sites(self) -> list[Change]:
        changes = []
        # A broken site must not stall the feed. What is missed here, the next comparison of the trees finds.
        with contextlib.suppress(Flaky, Rejected):
            if entry := await self._session.find(node_path("-root-"), relativePath="Sites", include=shapes.INCLUDE):
                async for node in self._reader.children(await self._reader.sketch(entry)):
                    changes += [Change(node.id, node)] if node.type == "st:site" else []
        return changes

    async def touched_since(self, time: int) -> AsyncIterator[list[Json]]:
        """Pages of the rows, live or in the trashcan, that a commit at or after `time` was the last to touch."""
        now = self._session.clock()
        place = Place(time=time, start=time, floor=time, heard=now, swept=now)
        more = True
        while more:
            listed, _ = await self._list(TRANSACTIONS, place.start, place.repeats + COMMITS + 1)
            if not listed:
                await self._tracking.latest()
            commits, more = place.advance(listed, listed[-1].time if listed else time, now, COMMITS)
            ids = [commit.id for commit in commits if commit.updates]
            after = 0
            while ids:
                rows = await self._living(ids, any(commit.deletes for commit in commits), after)
                yield [row for row in rows if row["nodeRef"].startswith((STORE, TRASHCAN))]
                if len(rows) < PAGE:
                    break
                after = rows[-1]["id"]

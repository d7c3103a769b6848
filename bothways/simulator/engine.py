"""Running work as a transaction, and what follows a commit."""

import bisect
import heapq
from collections.abc import Callable
from functools import partial
from random import Random
from typing import TypeVar

from .core import background, integrity, rules, versions
from .core.repository import Repository, Work
from .core.state import SYSTEM, Node
from .faults import Faults
from .view import Commit

T = TypeVar("T")
_PARENT_QUIET_MS = 1000


class Engine:
    def __init__(
        self, repo: Repository, faults: Callable[[], Faults], dice: Random, announce: Callable[[Work], None]
    ) -> None:
        self.repo = repo
        self.faults = faults
        self.dice = dice
        self.announce = announce
        self.jobs: list[tuple[int, int, Callable[[Repository, Node], None], str]] = []  # a heap, by due time
        self._jobs_made = 0

    def transact(self, action: Callable[[], T], user: str = SYSTEM, language: str = "en") -> T:
        repo = self.repo
        work = repo.work = Work(user, language, repo.now())
        try:
            result = action()
            if work.txn:
                self._finish(work)
        except BaseException:
            repo.roll_back()
            raise
        if work.txn or work.change_set:
            self._commit(work)
        return result

    def _finish(self, work: Work) -> None:
        repo = self.repo
        rules.fire(repo)
        versions.settle(repo)
        for node in work.edited.values():
            if repo.find(node.id):
                integrity.check_node(repo, node)
                if node.type == "cm:dictionaryModel":
                    work.models[node.id] = node
        if work.models:
            integrity.reload_models(repo)

    def _commit(self, work: Work) -> None:
        state, faults = self.repo.state, self.faults()
        late = faults.late_commit_ms and self.dice.random() < faults.late_commit_rate
        for batch, feed in ((work.txn, state.transactions), (work.change_set, state.change_sets)):
            if batch:
                batch.time = work.now
                batch.visible_from = work.now + faults.late_commit_ms if late else 0
                bisect.insort(feed.order, (batch.time, batch.id))
        for delay, job in (
            (faults.extraction_ms, background.extract_metadata),
            (faults.thumbnails_ms, background.make_thumbnail),
        ):
            for node_id in work.uploads if delay is not None else ():
                self._jobs_made += 1
                heapq.heappush(self.jobs, (work.now + (delay or 0), self._jobs_made, job, node_id))
        self.announce(work)
        stale = [
            parent
            for parent in work.parents.values()
            if parent.id not in work.created
            and self.repo.find(parent.id)
            and work.now - parent.props.get("cm:modified", work.now) >= _PARENT_QUIET_MS
        ]
        if stale:
            self.transact(lambda: list(map(self.repo.modify, stale)), work.user)

    def run_due_jobs(self) -> None:
        """There is no thread: what has fallen due is done just before the next request."""
        while self.jobs and self.jobs[0][0] <= self.repo.now():
            _, _, job, node_id = heapq.heappop(self.jobs)
            if node := self.repo.find(node_id):
                self.transact(partial(job, self.repo, node))


def summary(repo: Repository, work: Work) -> Commit:
    rows = [repo.state.rows[dbid] for dbid in work.txn.updates | work.txn.deletes] if work.txn else []
    nodes = dict.fromkeys(row.version_of or row.id for row in rows)
    return Commit(work.user, work.now, tuple(nodes), work.change_set is not None)

"""A folder's question to the nodes inside it, and the count of their answers.

It asks before it is deleted, and before it is opened to more readers. There is no no: a node that objects holds its
vote back and mends the cause. The names of those yet to vote are kept in pages, under keys of their own.
"""

from collections.abc import Iterable
from itertools import islice

from bothways.agents.events import Counted, OpenTally, Summon, Vote
from bothways.agents.link.visit import PATIENCE, Visit
from bothways.agents.outbox import PAGE, Outbox, Wait
from bothways.agents.seam import Outcome
from bothways.tables import keys
from bothways.tables.records import Ballot, Summons, Tally
from bothways.tables.state import Status


async def open_ballot(v: Visit, side: int, round: str, voters: Iterable[str], deleting: bool) -> Ballot:
    v.link.rounds += 1
    return await call_votes(v.out, side, round, v.link.rounds, voters, v.node(side).id if deleting else None)


async def call_votes(
    out: Outbox, side: int, round: str, serial: int, voters: Iterable[str], doomed: str | None = None
) -> Ballot:
    ballot, left = Ballot(round), iter(voters)
    while page := list(islice(left, PAGE)):
        number = 2 * len(ballot.open_pages) + side  # each side may have a ballot open
        ballot.open_pages.append(number)
        tally = OpenTally(out.key, round, serial, number, side, doomed, page)
        await out.stream(keys.overflow("tally", out.key, number), tally)
    return ballot


def await_votes(ballot: Ballot, reason: str) -> Wait:
    """The timer calls the ballot afresh, in case a question or a vote went with a link that was given up."""
    return Wait(Status.WAITING, reason, PATIENCE + 5 * len(ballot.open_pages))


def count(ballots: Iterable[Ballot | None], counted: Counted) -> bool | None:
    """True if that completes a ballot, None if more pages are open, False if it concerns none of these."""
    for ballot in ballots:
        if ballot and ballot.round == counted.round and counted.page in ballot.open_pages:
            ballot.open_pages.remove(counted.page)
            return None if ballot.open_pages else True
    return False


def note_summons(v: Visit, new: Summons) -> None:
    """A late repeat of an earlier question does not displace the present one."""
    held = v.link.summonses
    if not any(old.tally == new.tally and old.serial > new.serial for old in held):
        held[:] = [*(old for old in held if old.tally != new.tally), new]


def vote(v: Visit, summons: Summons) -> None:
    v.out.send(summons.tally, Vote(summons.round, summons.voter))
    v.link.summonses.remove(summons)


def keep_tally(out: Outbox, event: object, tally: object) -> Outcome:
    """The agent for one page of a ballot. Names, not a count, so that a repeated vote counts once."""
    if isinstance(event, OpenTally) and not (isinstance(tally, Tally) and tally.serial > event.serial):
        route = out.key.partition("/")[0]
        for voter in event.voters:
            summons = Summons(out.key, event.round, event.serial, event.side, event.folder, voter)
            out.send(keys.node(route, event.side, voter), Summon(summons))
        return out.store(Tally(event.owner, event.round, event.serial, event.page, event.voters))
    if isinstance(event, Vote) and isinstance(tally, Tally) and event.round == tally.round:
        tally.pending = [voter for voter in tally.pending if voter != event.voter]
        if tally.pending:
            return out.store(tally)
        out.send(tally.owner, Counted(tally.round, tally.page))
        return out.store(None)
    return out.unchanged()

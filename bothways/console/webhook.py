"""Tells another program what needs a person.

It compares what is so with what was last delivered, so a failed delivery is made up for without a queue, and a burst
of ten thousand conflicts is one message. No message holds a node's name or value: chat rooms have their own readers.
"""

import asyncio
import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import aiohttp

from bothways.agents.outbox import backoff
from bothways.console.monitor import Monitor
from bothways.operations.status import Health
from bothways.settings.console import ConsoleSettings

LOOK_SECONDS = 1.0
# After a message, news is gathered for this long.
QUIET_SECONDS = 10.0
PATIENCE = aiohttp.ClientTimeout(total=10)

log = logging.getLogger(__name__)


@dataclass
class Level:
    """Something that is news when its count rises."""

    event: str
    route: str
    count: int
    text: str


class Webhook:
    def __init__(self, monitor: Monitor, settings: ConsoleSettings) -> None:
        assert settings.webhook
        self._monitor, self._url, self._patience = monitor, settings.webhook, settings.outage_seconds
        self._told: dict[tuple[str, str], int] = {}

    async def watch(self) -> None:
        failures = 0
        async with aiohttp.ClientSession(timeout=PATIENCE) as session:
            while True:
                sent, failure = False, ""
                for level in self._levels():
                    if news := self._news(level):
                        if failure := await self._post(session, news):
                            break
                        sent = True
                    self._told[level.event, level.route] = level.count
                if failure and not failures:
                    log.warning("the webhook failed, and will be tried again: %s", failure)
                failures = failures + 1 if failure else 0
                await asyncio.sleep(backoff(failures, 60) if failure else QUIET_SECONDS if sent else LOOK_SECONDS)

    def _news(self, level: Level) -> Level | None:
        told = self._told.get((level.event, level.route), 0)
        if level.event == "outage" and told > level.count:
            return Level("recovered", level.route, 0, "the outage is over")
        return level if level.count > told else None

    def _levels(self) -> Iterator[Level]:
        for status in self._monitor.statuses:
            route, held = status.route, sum(each.nodes for each in status.held)
            outage = self._monitor.outage(route)
            yield Level("conflicts", route, status.conflicts, f"conflicts to review: {status.conflicts:,}")
            yield Level("parked", route, status.parked, f"nodes parked: {status.parked:,}")
            yield Level("held", route, held, f"deletes held for approval: {held:,}")
            yield Level("halted", route, int(status.health is Health.HALTED), "halted until an operator acts")
            if outage > self._patience or status.health not in (Health.OFFLINE, Health.HALTED, Health.PAUSED):
                yield Level("outage", route, int(outage > 0), f"a system has not answered for {outage:,.0f} s")
        if self._monitor.statuses:
            yield Level("config", "", len(self._monitor.faults), "the config was refused; the routes run as before")

    async def _post(self, session: aiohttp.ClientSession, news: Level) -> str:
        """Why it failed, if it did. Never the error's own words, which quote the URL."""
        text = ": ".join(filter(None, ("Bothways", news.route, news.text)))
        body = asdict(news) | {"text": text, "time": datetime.now(UTC).isoformat(timespec="seconds")}
        try:
            async with session.post(self._url.get_secret_value(), json=body, allow_redirects=False) as answer:
                return "" if answer.status < 300 else f"it answered {answer.status}"
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            return type(error).__name__

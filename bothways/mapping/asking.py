"""The `ask` step: a service is given some fields of a record, and its answer is merged in."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from bothways.mapping.records import NOTHING, Record
from bothways.mapping.settings import Ask

MOST_REMEMBERED = 50_000


def asker(step: Ask) -> Callable[[Record], Awaitable[None]]:
    """A node is read several times on its way, so one question is asked once for as long as its answer is fresh."""
    answers: dict[str, tuple[float, asyncio.Task[Mapping[str, Any]]]] = {}

    async def fetch(question: Record) -> Mapping[str, Any]:
        answer = await step.service.ask(question)
        return {name: answer[name] for name in step.take if answer.get(name) not in NOTHING}

    def forget_failure(key: str, task: asyncio.Task[Any]) -> None:
        if task.cancelled() or task.exception():
            answers.pop(key, None)

    async def edit(record: Record) -> None:
        question = {name: record[name] for name in step.send if record.get(name) not in NOTHING}
        if not question:
            return
        key, now = repr(question), time.monotonic()
        if key not in answers or (now - answers[key][0] > step.fresh and answers[key][1].done()):
            answers.pop(key, None)
            if len(answers) >= MOST_REMEMBERED:
                del answers[next(iter(answers))]
            answers[key] = now, asyncio.create_task(fetch(question))
            answers[key][1].add_done_callback(lambda task: forget_failure(key, task))
        record.update(await asyncio.shield(answers[key][1]))

    return edit

"""An asyncio loop on virtual time: whenever every task waits, the clock jumps to the next timer."""

import asyncio
import contextvars

EPOCH = 1_800_000_000.0

_process = contextvars.ContextVar("process", default=None)


def now():
    """The time of day, for connectors, simulators and the engine."""
    return EPOCH + asyncio.get_running_loop().time()


def run(coroutine):
    """Like `asyncio.run`. Sockets and threads do not work inside."""
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


class VirtualLoop(asyncio.BaseEventLoop):
    def __init__(self):
        super().__init__()
        self._now = 0.0
        self._clock_resolution = 1e-7  # a float still resolves this after years
        self._selector = self

    def time(self):
        return self._now

    def select(self, timeout):
        if timeout is None:
            raise RuntimeError("deadlock: every task waits, and no timer is set")
        self._now += timeout

    def create_task(self, coro, **options):
        task = super().create_task(coro, **options)
        if process := (options.get("context") or contextvars.copy_context()).get(_process):
            process.tasks[task] = None
            task.add_done_callback(process.bury)
        return task

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass


class Process:
    """The tasks started through `spawn`, and all that those start."""

    def __init__(self):
        self.tasks = {}  # ordered, so that a kill is repeatable
        self.alive = True

    def spawn(self, coroutine):
        context = contextvars.Context()  # nothing of the caller's, which may belong to a process that was killed
        context.run(_process.set, self)
        return asyncio.get_running_loop().create_task(coroutine, context=context)

    def bury(self, task):
        del self.tasks[task]
        if not self.alive and not task.cancelled():
            task.exception()  # nobody is left to hear of it

    def kill(self):
        """As `kill -9`: no clean-up gets past its first suspension, so none reaches a server."""
        self.alive = False
        for task in self.tasks:
            task.cancel()
        if self.tasks:
            asyncio.get_running_loop().call_soon(self.kill)

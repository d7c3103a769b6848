"""Every failure, classed by what the caller should do next. No other exception leaves a connector.

BothwaysError
├── ConfigError     mend the config; nothing was tried
├── Unavailable     wait: the system is down, or refuses our login
├── Flaky           try this node again; park it if it keeps failing while the system answers others
├── Rejected        park this node: the same call would fail again
├── Stale           read again: the node has changed, moved or gone since it was read
├── Locked          wait for a user
├── NameTaken       another node has that name in that folder
├── ParentMissing   the folder to write into is gone
├── Cycle           the folder would end up inside itself
├── NoFeed          walk the tree instead
└── Halted          stop the route until an operator acts

After Unavailable or Flaky, a write may or may not have happened. After any other, the failing step did not.
"""


class BothwaysError(Exception):
    """The message names the cause and, where there is one, the operator's next step. It holds no secret."""


class ConfigError(BothwaysError):
    pass


class Unavailable(BothwaysError):
    pass


class Flaky(BothwaysError):
    pass


class Rejected(BothwaysError):
    pass


class Stale(BothwaysError):
    pass


class Locked(BothwaysError):
    pass


class NameTaken(BothwaysError):
    pass


class ParentMissing(BothwaysError):
    pass


class Cycle(BothwaysError):
    pass


class NoFeed(BothwaysError):
    pass


class Halted(BothwaysError):
    pass

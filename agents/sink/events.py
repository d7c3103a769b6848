"""What the agents of a route to a sink say to each other, besides Look."""

from bothways.tables.codec import stored


@stored
class Enrol:
    """To a folder's Roll, or to the Line: put these keys down."""

    keys: list[str]


@stored
class Listed:
    """To a folder's Roll: the totals of what a listing shows. None when the folder has left the route."""

    totals: dict[str, int] | None = None


@stored
class Sift:
    """From a Roll to one of its pages: recall and forget the keys in these buckets."""

    buckets: list[str]
    round: int


@stored
class Recall:
    """From a Roll that has forgotten its keys: look at the node, and enrol again if it is still there."""

    # A key that was enrolled twice is recalled twice, with the same number, and must come back only once.
    round: int = 0


@stored
class Admit:
    """From the Line: it is this follow-up's turn."""


@stored
class Leave:
    """To the Line: a follow-up has had its turn."""

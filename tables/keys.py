"""Keys, as text. Each starts with its route's name.

route/0/ID, route/1/ID    a node of that side: its Link if it is the origin, a Forward if it is the copy
route/watch/SIDE/NAME     a Forward, from the feed's name for a node's permissions
route/feed                the Tracking record
route/survey              the Survey record
route/groups              only a timer, for the memberships of the groups that we created
route/deletes/SIDE        the Gate for deletes that would be made on that side
route/conflict/HASH       a Conflict
route/page/N/..., route/tally/N/...    overflow of the key that follows

A route to a sink keeps a Delivery under route/0/ID, and besides:

route/roll/ID             the Roll of a folder's children
route/readers/NAME        the Delivery of a list of readers
route/line                the Line of follow-ups
route/later/ID            the Delivery of a follow-up, while it is in trouble
"""


def node(route: str, side: int, id: str) -> str:
    return f"{route}/{side}/{id}"


def node_of(key: str) -> tuple[int, str]:
    _, side, id = key.split("/", 2)
    return int(side), id


def watch(route: str, side: int, name: str) -> str:
    return f"{route}/watch/{side}/{name}"


def feed(route: str) -> str:
    return f"{route}/feed"


def survey(route: str) -> str:
    return f"{route}/survey"


def groups(route: str) -> str:
    return f"{route}/groups"


def deletes(route: str, side: int) -> str:
    return f"{route}/deletes/{side}"


def conflict(route: str, hash: str = "") -> str:
    return f"{route}/conflict/{hash}"


def roll(route: str, folder: str) -> str:
    return f"{route}/roll/{folder}"


def readers(route: str, acl: str) -> str:
    return f"{route}/readers/{acl}"


def line(route: str) -> str:
    return f"{route}/line"


def follow_up(route: str, id: str) -> str:
    return f"{route}/later/{id}"


def overflow(kind: str, owner: str, number: int) -> str:
    route, rest = owner.split("/", 1)
    return f"{route}/{kind}/{number}/{rest}"


def kind(key: str) -> str:
    return key.split("/", 2)[1]

"""From Jackrabbit's ordered access lists to permissions in which any deny wins. Pure.

In Jackrabbit the first entry that names a reader decides: users' entries before groups', nearer lists first, and in a
list the last entry first. That cannot always be said exactly, and then the result lets in fewer people.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from bothways.connectors.jcr.items import Item
from bothways.connectors.jcr.people import GROUP
from bothways.nodes import EVERYONE, Entry, Permissions

_READING = {"jcr:read", "jcr:all"}


class Rule(NamedTuple):
    # None for a principal that we cannot name.
    authority: str | None
    allowed: bool


def principals(policy: Item) -> set[str]:
    return {entry.properties["rep:principalName"] for entry in policy.children.values()}


def rules_of(policy: Item, authorities: Mapping[str, str | None]) -> tuple[Rule, ...]:
    """What a list says about reading, the deciding entry first."""
    rules = []
    for entry in reversed(policy.children.values()):
        authority = authorities[entry.properties["rep:principalName"]]
        privileges = set(entry.properties.get("rep:privileges", ()))
        if entry.type == "rep:GrantACE":
            # A grant with a pattern covers only some of the nodes.
            if authority and privileges & _READING and "rep:glob" not in entry.properties:
                rules.append(Rule(authority, True))
        elif privileges & _READING or not all(name.startswith(("jcr:", "rep:")) for name in privileges):
            rules.append(Rule(authority, False))  # a site's own privilege may include reading
    return tuple(rules)


@lru_cache(1024)
def in_force(rules: tuple[Rule, ...]) -> Permissions:
    """Of a node's own rules followed by those of each node above it."""
    verdicts: dict[str, bool] = {}
    for authority, allowed in sorted(rules, key=lambda rule: (rule.authority or "").startswith(GROUP)):
        if authority is None or (authority == EVERYONE and not allowed):
            break
        verdicts.setdefault(authority, allowed)
        if authority == EVERYONE:
            break
    # A deny matters only if it outranks a grant to a group.
    last = max((n for n, (who, allowed) in enumerate(verdicts.items()) if allowed and who.startswith(GROUP)), default=0)
    kept = (each for n, each in enumerate(verdicts.items()) if each[1] or n < last)
    return Permissions(False, frozenset(Entry(who, "Consumer", allowed) for who, allowed in kept))

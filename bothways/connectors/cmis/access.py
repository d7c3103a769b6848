"""Between our permissions and a CMIS access list. Pure.

A list holds all that is in force on an object. It cannot deny, and has three levels of access. So an object counts as
inheriting when its list is what inheriting would give, and where a list cannot say something it lets in fewer people.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bothways.connectors.cmis.session import Json
from bothways.nodes import EVERYONE, Entry, Permissions

# The level of each authority: 1 reads, 2 also writes, 3 does all.
Levels = Mapping[str, int]
NOBODY = Permissions(False)

_BASIC = {1: "cmis:read", 2: "cmis:write", 3: "cmis:all"}
_ROLES = {1: "Consumer", 2: "Collaborator", 3: "Coordinator"}
_LEVELS = {name: level for names in (_BASIC, _ROLES) for level, name in names.items()}
_LEVELS |= dict.fromkeys(("Read", "Contributor", "SiteConsumer", "SiteContributor"), 1)
_LEVELS |= {"Editor": 2, "SiteCollaborator": 2, "SiteManager": 3, "All": 3, "FullControl": 3}


class Acl(NamedTuple):
    """The sync account is left out of both levels: it must keep its way in, whoever else loses theirs."""

    levels: Levels
    # The part that the server hands down from above, which CMIS cannot remove.
    inherited: Levels
    # By principal, the permissions that are set on the object itself, as the server spells them.
    direct: Mapping[str, tuple[str, ...]]


class Access(NamedTuple):
    own: Permissions
    effective: Permissions


def combined(own: Permissions, above: Permissions) -> Permissions:
    return Permissions(False, own.entries | above.entries if own.inherit else own.entries)


def within(levels: Levels, limit: Levels) -> bool:
    return all(level <= limit.get(who, 0) for who, level in levels.items())


def _entries(levels: Levels) -> frozenset[Entry]:
    return frozenset(Entry(who, _ROLES[level], True) for who, level in levels.items())


class Lists:
    """Of one repository, whose name for everyone is `anyone`, as seen by the account `me`."""

    def __init__(self, anyone: str | None, me: str) -> None:
        self._anyone, self._me = anyone, me

    def read(self, acl: Json) -> Acl:
        levels, inherited, direct = dict[str, int](), dict[str, int](), dict[str, tuple[str, ...]]()
        for ace in acl.get("aces") or ():
            principal, names = ace["principal"]["principalId"], tuple(ace["permissions"])
            who = EVERYONE if principal == self._anyone else principal
            if is_direct := ace.get("isDirect", True):
                direct[principal] = direct.get(principal, ()) + names
            level = _level(names)
            if level and principal != self._me and (who != EVERYONE or principal == self._anyone):
                for each in (levels,) if is_direct else (levels, inherited):
                    each[who] = max(level, each.get(who, 0))
        return Acl(levels, inherited, direct)

    def levels(self, effective: Permissions) -> Levels:
        """With a deny, all who might be or contain the denied are left out."""
        denied = {entry.authority for entry in effective.entries if not entry.allowed}
        found: dict[str, int] = {}
        for who, name, allowed in effective.entries if not any(map(_is_group, denied)) else ():
            doubtful = who in denied or (denied and _is_group(who))
            # A user who bears the repository's name for everyone must not be taken for everyone.
            named = self._anyone if who == EVERYONE else who not in (self._me, self._anyone)
            if allowed and named and name in _LEVELS and not doubtful:
                found[who] = max(_LEVELS[name], found.get(who, 0))
        return found

    def access(self, levels: Levels, above: Permissions, written: Permissions | None) -> Access:
        """What we last wrote stands for as long as the list is still what it gives."""
        handed = self.levels(above)
        extra = Permissions(True, _entries({who: level for who, level in levels.items() if level != handed.get(who)}))
        for own in (written, extra):
            if own is not None and self.levels(effective := combined(own, above)) == levels:
                return Access(own, effective)
        return Access(own := Permissions(False, _entries(levels)), own)

    def fields(self, acl: Acl, wanted: Levels) -> dict[str, str]:
        """Of a request that changes a list so. Whoever is to have less is only removed, and needs a second request.

        Servers differ in what they make of removing and adding one principal at once.
        """
        direct = {
            (self._anyone or who) if who == EVERYONE else who: level
            for who, level in wanted.items()
            if level > acl.inherited.get(who, 0)
        }
        present = {who: names for who, names in acl.direct.items() if who != self._me}
        remove = {who: names for who, names in present.items() if who not in direct or _level(names) > direct[who]}
        add = {who: (_BASIC[level],) for who, level in direct.items() if level > _level(present.get(who, ()))}
        return dict((*_aces("remove", remove), *_aces("add", add | {self._me: (_BASIC[3],)})))


def _level(permissions: tuple[str, ...]) -> int:
    """Alfresco spells its roles "{namespace}type.Role"."""
    return max((_LEVELS.get(name.rpartition(".")[2], 0) for name in permissions), default=0)


def _is_group(authority: str) -> bool:
    return authority.startswith(("GROUP_", "ROLE_"))


def _aces(verb: str, aces: Mapping[str, tuple[str, ...]]) -> Iterator[tuple[str, str]]:
    for number, (principal, names) in enumerate(aces.items()):
        yield f"{verb}ACEPrincipal[{number}]", principal
        yield from ((f"{verb}ACEPermission[{number}][{n}]", name) for n, name in enumerate(names))

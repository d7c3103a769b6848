"""Who may do what. A permission is a set of bits, and each bit is decided alone."""

from collections.abc import Iterator

from .errors import Refusal
from .repository import Repository
from .state import ADMINISTRATORS, EVERYONE, SYSTEM, Acl, Authority, Node, State

_BASIC = (
    *("ReadProperties", "ReadChildren", "ReadContent", "WriteProperties", "WriteContent", "CreateChildren"),
    *("LinkChildren", "DeleteNode", "DeleteChildren", "ReadPermissions", "ChangePermissions", "SetOwner", "Unlock"),
    *("ExecuteContent", "ReadAssociations", "CreateAssociations", "DeleteAssociations"),
)
_COMPOSED = {
    "Read": "ReadProperties ReadChildren ReadContent",
    "Write": "WriteProperties WriteContent",
    "Delete": "DeleteNode DeleteChildren",
    "AddChildren": "CreateChildren LinkChildren",
    "Execute": "ExecuteContent",
    "TakeOwnership": "SetOwner",
    "Lock CheckOut": "",
    "CheckIn CancelCheckOut": "Unlock",
    "Consumer": "Read",
    "SiteConsumer": "Read ReadPermissions",
    "Contributor SiteContributor": "Read ReadPermissions AddChildren",
    "Editor": "Read ReadPermissions Write",
    "Collaborator SiteCollaborator": "Editor Contributor",
    "Coordinator SiteManager FullControl All": " ".join(_BASIC),
}
ROLES = ("Contributor", "Collaborator", "Coordinator", "Editor", "Consumer")
SITE_ROLES = ("SiteManager", "SiteCollaborator", "SiteContributor", "SiteConsumer")


def _permissions() -> dict[str, int]:
    bits = {name: 1 << position for position, name in enumerate(_BASIC)}
    for names, parts in _COMPOSED.items():
        union = 0
        for part in parts.split():
            union |= bits[part]
        bits |= dict.fromkeys(names.split(), union)
    return bits


PERMISSIONS = _permissions()


def authority(state: State, name: str) -> Authority | None:
    return state.groups.get(name) or state.people.get(name.lower())


def groups_of(state: State, member: Authority) -> list[str]:
    """Nested groups included."""
    found = list(member.groups)
    for group in found:
        found += [outer for outer in state.groups[group].groups if outer not in found]
    return found


def authorities_of(state: State, user: str) -> dict[str, None]:
    person = state.people.get(user.lower())
    everyone = [] if user == "guest" else [EVERYONE]
    return dict.fromkeys([user, *everyone, *(groups_of(state, person) if person else ())])


def _caller(repo: Repository) -> dict[str, None]:
    if repo.work.authorities is None:
        repo.work.authorities = authorities_of(repo.state, repo.work.user)
    return repo.work.authorities


def is_admin(repo: Repository) -> bool:
    return repo.work.user == SYSTEM or ADMINISTRATORS in _caller(repo)


def chain(state: State, acl_id: int) -> Iterator[Acl]:
    """An ACL and those it inherits from, nearest first."""
    while acl := state.acls.get(acl_id):
        yield acl
        acl_id = acl.parent if acl.inherits else 0


def effective(state: State, acl_id: int) -> dict[str, tuple[int, int]]:
    """The bits granted and denied to each authority named. The nearest entry wins, and at one level a denial."""
    found: dict[str, tuple[int, int]] = {}
    for acl in chain(state, acl_id):
        for name, permission, allowed in sorted(acl.entries, key=lambda entry: entry.allowed):
            granted, denied = found.get(name, (0, 0))
            open_bits = PERMISSIONS.get(permission, 0) & ~(granted | denied)
            found[name] = (granted | open_bits, denied) if allowed else (granted, denied | open_bits)
    return found


def holds(state: State, user: str, authorities: dict[str, None], node: Node, permission: str) -> bool:
    if ADMINISTRATORS in authorities or user in (SYSTEM, node.owner):
        return True
    granted = denied = 0
    for name, (allow, deny) in effective(state, node.acl).items():
        if name in authorities:
            granted, denied = granted | allow, denied | deny
    return not PERMISSIONS[permission] & ~(granted & ~denied)


def may(repo: Repository, node: Node, permission: str) -> bool:
    return holds(repo.state, repo.work.user, _caller(repo), node, permission)


def denied() -> Refusal:
    return Refusal(403, "Permission was denied")


def require(repo: Repository, node: Node, permission: str) -> None:
    if not may(repo, node, permission):
        raise denied()


def require_admin(repo: Repository) -> None:
    if not is_admin(repo):
        raise denied()

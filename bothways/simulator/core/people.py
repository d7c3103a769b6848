"""People, groups and memberships. Each has a node, so the feed shows when they change."""

from typing import Any

from . import access, acls, removal, tree
from .errors import Refusal
from .repository import Repository
from .state import EVERYONE, Authority, Entry


def person(repo: Repository, name: str) -> Authority:
    if found := repo.state.people.get((repo.work.user if name == "-me-" else name).lower()):
        return found
    raise Refusal(404, f"The entity with id: {name} was not found")


def group(repo: Repository, name: str) -> Authority:
    if found := repo.state.groups.get(name):
        return found
    raise Refusal(404, f"The entity with id: {name} was not found")


def display_name(repo: Repository, name: str) -> str:
    found = repo.state.people.get(name.lower())
    if found is None:
        return name
    props = repo.state.nodes[found.node].props
    return f"{props.get('cm:firstName') or ''} {props.get('cm:lastName') or ''}".strip()


def add_person(repo: Repository, name: str, password: str | None, values: dict[str, Any]) -> Authority:
    if name.lower() in repo.state.people:
        raise Refusal(409, f"Person '{name}' already exists")
    values = values | {"cm:userName": name, "cm:owner": name}
    node = tree.create(repo, repo.place("people"), "cm:person", None, values, via="sys:children")
    repo.put(repo.state.people, name.lower(), Authority(name, node.id, password))
    return repo.state.people[name.lower()]


def add_home(repo: Repository, owner: Authority) -> None:
    homes = repo.place("User Homes")
    name = "".join("_" if mark in '"*\\><?/:|' else mark for mark in owner.id).rstrip(". ") or "_"
    home = tree.create(repo, homes, "cm:folder", tree.free_name(repo, homes, name), {"cm:owner": owner.id})
    acls.set_permissions(repo, home, [Entry(owner.id, "All"), Entry("ROLE_OWNER", "All")], inherits=False)
    repo.put(repo.state.nodes[owner.node].props, "cm:homeFolder", home.ref)


def add_group(repo: Repository, name: str, display: str | None = None) -> Authority:
    if name in repo.state.groups or name == EVERYONE:
        raise Refusal(409, f"Group '{name}' already exists")
    values = {"cm:authorityName": name, "cm:authorityDisplayName": display or name.removeprefix("GROUP_")}
    node = tree.create(repo, repo.place("authorities"), "cm:authorityContainer", None, values, via="sys:children")
    repo.put(repo.state.groups, name, Authority(name, node.id))
    return repo.state.groups[name]


def join(repo: Repository, outer: Authority, member: Authority) -> None:
    if member.id in outer.members:
        raise Refusal(409, f"{member.id} is already a member of {outer.id}")
    if member is outer or member.id in access.groups_of(repo.state, outer):
        raise Refusal(400, "A group cannot contain itself")
    repo.put(outer.members, member.id, None)
    repo.put(member.groups, outer.id, None)
    repo.touch(repo.state.nodes[member.node])
    repo.work.authorities = None


def leave(repo: Repository, outer: Authority, member: Authority) -> None:
    repo.pop(outer.members, member.id)
    repo.pop(member.groups, outer.id)
    repo.touch(repo.state.nodes[member.node])
    repo.work.authorities = None


def members(repo: Repository, outer: Authority) -> list[Authority]:
    return [repo.state.groups.get(name) or person(repo, name) for name in outer.members]


def delete_group(repo: Repository, gone: Authority) -> None:
    state = repo.state
    for member in members(repo, gone):
        leave(repo, gone, member)
    for outer in list(gone.groups):
        leave(repo, state.groups[outer], gone)
    for acl in state.acls.values():
        kept = tuple(entry for entry in acl.entries if entry.authority != gone.id)
        if kept != acl.entries:
            acls.edit(repo, acl, kept, acl.inherits)
    removal.destroy(repo, state.nodes[gone.node])
    repo.pop(state.groups, gone.id)

"""People and groups."""

from typing import Any

from ..core import access, edits, people
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import ADMINISTRATORS, EVERYONE, Authority
from . import fields, render
from .call import Call, Json, compact, shaped
from .routing import route

_EVERYONE = {"id": EVERYONE, "isRoot": False}
_DETAILS = {"firstName": "cm:firstName", "lastName": "cm:lastName", "email": "cm:email", "jobTitle": "cm:jobtitle"}
_PERSON_FIELDS: dict[str, type] = {
    **dict.fromkeys(("id", "password", "oldPassword", "description", "location", "telephone", *_DETAILS), str),
    "enabled": bool,
    "emailNotificationsEnabled": bool,
    "company": dict,
    "properties": dict,
    "aspectNames": list,
}


def person_entry(call: Call, person: Authority, *, capabilities: bool = True) -> Json:
    repo = call.repo
    props = repo.state.nodes[person.node].props
    shown = compact(id=person.id, **{field: props.get(name) for field, name in _DETAILS.items()})
    shown |= {"displayName": people.display_name(repo, person.id), "enabled": person.enabled}
    shown |= {"company": {}, "emailNotificationsEnabled": True}
    if custom := render.properties(call, {key: value for key, value in props.items() if not key.startswith("cm:")}):
        shown["properties"] = custom
    if capabilities:
        is_admin = ADMINISTRATORS in access.groups_of(repo.state, person)
        shown["capabilities"] = {"isAdmin": is_admin, "isGuest": person.id == "guest", "isMutable": True}
    return shown


def _person_values(repo: Repository, body: Json) -> dict[str, Any]:
    details = {name: body[field] for field, name in _DETAILS.items() if field in body}
    return fields.values(repo, body.get("properties", {}) | details)


@route("GET /people")
def list_people(call: Call) -> Json:
    return call.page(sorted(call.repo.state.people.items()), lambda item: person_entry(call, item[1]))


@route("GET /people/{id}")
def get_person(call: Call, name: str) -> Json:
    return {"entry": person_entry(call, people.person(call.repo, name))}


@route("POST /people", 201)
def create_people(call: Call) -> Json:
    repo = call.repo

    def create(sent: Any) -> Json:
        body = shaped(sent, "id", "firstName", "email", "password", **_PERSON_FIELDS)
        name = body["id"]
        if len(name) > 100 or any(mark in name for mark in "/\\\n\r\0") or name.upper().startswith(("GROUP_", "ROLE_")):
            raise Refusal(400, f"Invalid user name: {name}")
        access.require_admin(repo)
        person = people.add_person(repo, name, body["password"], _person_values(repo, body))
        person.enabled = body.get("enabled", True)
        people.add_home(repo, person)
        return person_entry(call, person)

    return call.each(create)


@route("PUT /people/{id}")
def update_person(call: Call, name: str) -> Json:
    repo, body = call.repo, call.body(**_PERSON_FIELDS)
    person = people.person(repo, name)
    if (
        person.id != repo.work.user
        or "enabled" in body
        or ("password" in body and body.get("oldPassword") != person.password)
    ):
        access.require_admin(repo)
    if person.id == "admin" and body.get("enabled") is False:
        raise Refusal(403, "Admin authority cannot be disabled")
    edits.set_properties(repo, repo.get(person.node), _person_values(repo, body))
    repo.set(person, "enabled", body.get("enabled", person.enabled))
    repo.set(person, "password", body.get("password", person.password))
    return {"entry": person_entry(call, person)}


def group_entry(call: Call, group: Authority) -> Json:
    shown = {"id": group.id, "displayName": call.repo.get(group.node).props["cm:authorityDisplayName"]}
    parents = {"parentIds": list(group.groups)} if "parentIds" in call.include else {}
    return shown | {"isRoot": not group.groups} | parents


@route("GET /people/{id}/groups")
def list_memberships(call: Call, name: str) -> Json:
    repo = call.repo
    person = people.person(repo, name)
    if person.id != repo.work.user:
        access.require_admin(repo)
    names = sorted([EVERYONE, *access.groups_of(repo.state, person)])
    return call.page(names, lambda name: _EVERYONE if name == EVERYONE else group_entry(call, repo.state.groups[name]))


@route("GET /groups")
def list_groups(call: Call) -> Json:
    return call.page(sorted(call.repo.state.groups.items()), lambda item: group_entry(call, item[1]))


@route("GET /groups/{id}")
def get_group(call: Call, name: str) -> Json:
    return {"entry": _EVERYONE if name == EVERYONE else group_entry(call, people.group(call.repo, name))}


@route("POST /groups", 201)
def create_group(call: Call) -> Json:
    repo, body = call.repo, call.body("id", id=str, displayName=str, description=str, parentIds=list)
    if any(mark in body["id"] for mark in "/\\\n\r\0"):
        raise Refusal(400, f"Invalid group id: {body['id']}")
    access.require_admin(repo)
    group = people.add_group(repo, "GROUP_" + body["id"].removeprefix("GROUP_"), body.get("displayName"))
    for parent in body.get("parentIds", ()):
        people.join(repo, people.group(repo, "GROUP_" + str(parent).removeprefix("GROUP_")), group)
    return {"entry": group_entry(call, group)}


def _managed_group(call: Call, name: str) -> Authority:
    group = people.group(call.repo, name)
    access.require_admin(call.repo)
    return group


@route("PUT /groups/{id}")
def update_group(call: Call, name: str) -> Json:
    group, body = _managed_group(call, name), call.body("displayName", displayName=str, description=str)
    edits.set_properties(call.repo, call.repo.get(group.node), {"cm:authorityDisplayName": body["displayName"]})
    return {"entry": group_entry(call, group)}


@route("DELETE /groups/{id}")
def delete_group(call: Call, name: str) -> None:
    if name in (ADMINISTRATORS, EVERYONE):
        raise Refusal(409, f"Trying to modify a fixed authority: {name}")
    people.delete_group(call.repo, _managed_group(call, name))


@route("GET /groups/{id}/members")
def list_members(call: Call, name: str) -> Json:
    """Alfresco asks its search index, and like a server without one the simulator finds nobody."""
    people.group(call.repo, name)
    return call.page([], dict)


@route("POST /groups/{id}/members", 201)
def add_member(call: Call, name: str) -> Json:
    repo, body = call.repo, call.body("id", "memberType", id=str, memberType=str)
    if body["memberType"] not in ("PERSON", "GROUP"):
        raise Refusal(400, "MemberType is invalid (expected eg. GROUP, PERSON)")
    group, is_group = _managed_group(call, name), body["memberType"] == "GROUP"
    member = (people.group if is_group else people.person)(repo, body["id"])
    people.join(repo, group, member)
    return {"entry": body | {"displayName": group_entry(call, member)["displayName"] if is_group else member.id}}


@route("DELETE /groups/{id}/members/{member}")
def remove_member(call: Call, name: str, member_id: str) -> None:
    group, member = _managed_group(call, name), access.authority(call.repo.state, member_id)
    if member is None or member.id not in group.members:
        raise Refusal(404, f"{member_id} is not a member of {name}")
    people.leave(call.repo, group, member)


def _legacy_member(call: Call, member: Authority) -> Json:
    """Of a person, `fullName` is the first and last name, not the id."""
    props, short = call.repo.get(member.node).props, member.id.removeprefix("GROUP_")
    if member.id in call.repo.state.groups:
        shown = {"authorityType": "GROUP", "fullName": member.id, "displayName": props["cm:authorityDisplayName"]}
        return shown | {"shortName": short, "url": f"/api/groups/{short}"}
    full = f"{props.get('cm:firstName') or ''} {props.get('cm:lastName') or ''}"
    shown = {"authorityType": "USER", "fullName": full, "displayName": full}
    return shown | {"shortName": short, "url": f"api/people/{short}"}


@route("GET /service/api/groups/{id}/children")
def list_direct_members(call: Call, name: str) -> Json:
    repo = call.repo
    members = [_legacy_member(call, member) for member in people.members(repo, people.group(repo, f"GROUP_{name}"))]
    wanted = [item for item in members if call.query.get("authorityType") in (None, item["authorityType"])]
    return {"data": wanted, "paging": {"maxItems": -1, "skipCount": 0, "totalItems": len(wanted)}}

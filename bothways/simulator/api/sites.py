"""Sites, their containers and their members."""

from typing import Any

from ..core import access, edits, people, sites
from ..core.access import SITE_ROLES
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import Authority, Node
from . import fields, render
from .call import Call, Json, compact, flag, shaped
from .people import group_entry, person_entry
from .routing import route

_TEXTS = {"title": "cm:title", "description": "cm:description"}
_FIELDS: dict[str, type] = dict.fromkeys(("id", "visibility", "preset", *_TEXTS), str)


def _is_visible(repo: Repository, node: Node) -> bool:
    return node.type == "st:site" and access.may(repo, node, "ReadProperties")


def _site(call: Call, name: str, permission: str = "ReadProperties") -> Node:
    site = call.repo.child(call.repo.place("Sites"), name)
    if site is None or not _is_visible(call.repo, site):
        raise Refusal(404, f"The entity with id: {name} was not found")
    access.require(call.repo, site, permission)
    return site


def _entry(call: Call, site: Node) -> Json:
    props = render.properties(call, site.props)
    return compact(
        id=site.name,
        guid=site.id,
        title=props.get("cm:title"),
        description=props.get("cm:description"),
        visibility=props.get("st:siteVisibility"),
        preset=props.get("st:sitePreset"),
        role=sites.role_of(call.repo, site, people.person(call.repo, "-me-")),
    )


def _texts(repo: Repository, body: Json) -> dict[str, Any]:
    return fields.values(repo, {name: body[field] for field, name in _TEXTS.items() if field in body})


@route("GET /sites")
def list_sites(call: Call) -> Json:
    found = [site for site in call.repo.children(call.repo.place("Sites")) if _is_visible(call.repo, site)]
    return call.page(sorted(found, key=lambda site: site.name.lower()), lambda site: _entry(call, site))


@route("POST /sites", 201)
def create_site(call: Call) -> Json:
    body = call.body("title", "visibility", **_FIELDS)
    if body.get("preset", "site-dashboard") != "site-dashboard":
        raise Refusal(400, "Site preset should not be set")
    name = body.get("id") or "-".join("".join(c for c in body["title"] if c.isalnum() or c == " ").split())
    dashboard = not flag(call.query, "skipConfiguration")
    site = sites.create(call.repo, name, _texts(call.repo, body), body["visibility"], dashboard=dashboard)
    return {"entry": _entry(call, site)}


@route("GET /sites/{id}")
def get_site(call: Call, name: str) -> Json:
    return {"entry": _entry(call, _site(call, name))}


@route("PUT /sites/{id}")
def update_site(call: Call, name: str) -> Json:
    site, body = _site(call, name, "ChangePermissions"), call.body(title=str, description=str, visibility=str)
    edits.set_properties(call.repo, site, _texts(call.repo, body))
    if "visibility" in body and body["visibility"] != site.props.get("st:siteVisibility"):
        sites.set_visibility(call.repo, site, body["visibility"])
    return {"entry": _entry(call, site)}


@route("DELETE /sites/{id}")
def delete_site(call: Call, name: str) -> None:
    sites.delete(call.repo, _site(call, name), permanent=bool(flag(call.query, "permanent")))


def _containers(call: Call, name: str) -> list[Json]:
    return [
        {"id": child.id, "folderId": child.name}
        for child in call.repo.children(_site(call, name))
        if "st:siteContainer" in child.aspects and access.may(call.repo, child, "ReadProperties")
    ]


@route("GET /sites/{id}/containers")
def list_containers(call: Call, name: str) -> Json:
    return call.page(_containers(call, name), dict)


@route("GET /sites/{id}/containers/{container}")
def get_container(call: Call, name: str, container: str) -> Json:
    for found in _containers(call, name):
        if found["folderId"] == container:
            return {"entry": found}
    raise Refusal(404, f"The site {name} has no container {container}")


def _member_entry(call: Call, site: Node, member: Authority) -> Json:
    role = sites.role_of(call.repo, site, member)
    if role is None:
        raise Refusal(404, f"{member.id} is not a member of the site {site.name}")
    if member.id in call.repo.state.groups:
        return {"id": member.id, "role": role, "group": group_entry(call, member)}
    indirect = sites.role_of(call.repo, site, member, direct=True) is None
    return {"id": member.id, "role": role, "isMemberOfGroup": indirect, "person": person_entry(call, member)}


def _set_role(repo: Repository, site: Node, member: Authority, role: str | None) -> None:
    """Replace a member's role, or with None remove the member."""
    if role not in (*SITE_ROLES, None):
        raise Refusal(400, f"Unknown role: {role}")
    if former := sites.role_of(repo, site, member, direct=True):
        people.leave(repo, sites.role_group(repo, site, former), member)
    if role:
        people.join(repo, sites.role_group(repo, site, role), member)
    if not sites.role_group(repo, site, "SiteManager").members:
        raise Refusal(400, "A site requires at least one site manager")


def _members_routes(path: str, *, of_groups: bool) -> None:
    """People and groups are members in the same way, under two paths."""
    look_up = people.group if of_groups else people.person

    def existing(call: Call, name: str, member_id: str) -> tuple[Node, Authority]:
        site, member = _site(call, name, "ChangePermissions"), look_up(call.repo, member_id)
        if sites.role_of(call.repo, site, member, direct=True) is None:
            raise Refusal(400, f"{member.id} is not a member of the site {site.name}")
        return site, member

    @route(f"GET {path}")
    def list_members(call: Call, name: str) -> Json:
        repo, site = call.repo, _site(call, name)
        direct = of_groups or flag(call.where("isMemberOfGroup"), "isMemberOfGroup") is False
        everyone = sorted((repo.state.groups if of_groups else repo.state.people).items())
        members = [member for _, member in everyone if sites.role_of(repo, site, member, direct=direct)]
        return call.page(members, lambda member: _member_entry(call, site, member))

    @route(f"POST {path}", 201)
    def add_members(call: Call, name: str) -> Json:
        site = _site(call, name, "ChangePermissions")

        def add(sent: Any) -> Json:
            body = shaped(sent, "id", "role", id=str, role=str)
            member = look_up(call.repo, body["id"])
            if sites.role_of(call.repo, site, member, direct=of_groups):
                raise Refusal(409, f"{member.id} is already a member of site {site.name}")
            _set_role(call.repo, site, member, body["role"])
            return _member_entry(call, site, member)

        return call.each(add)

    @route(f"GET {path}/{{member}}")
    def get_member(call: Call, name: str, member_id: str) -> Json:
        return {"entry": _member_entry(call, _site(call, name), look_up(call.repo, member_id))}

    @route(f"PUT {path}/{{member}}")
    def change_role(call: Call, name: str, member_id: str) -> Json:
        site, member = existing(call, name, member_id)
        _set_role(call.repo, site, member, call.body("role", role=str)["role"])
        return {"entry": _member_entry(call, site, member)}

    @route(f"DELETE {path}/{{member}}")
    def remove_member(call: Call, name: str, member_id: str) -> None:
        _set_role(call.repo, *existing(call, name, member_id), None)


_members_routes("/sites/{id}/members", of_groups=False)
_members_routes("/sites/{id}/group-members", of_groups=True)

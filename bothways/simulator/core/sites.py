"""Sites: their groups, their permissions by visibility, and their first dashboard."""

import re
from xml.etree.ElementTree import Element, SubElement, tostring

from . import access, acls, edits, people, removal, tree
from .access import SITE_ROLES
from .blobs import Blob
from .errors import Refusal
from .repository import Repository
from .state import EVERYONE, Authority, Entry, Node

VISIBILITIES = ("PUBLIC", "MODERATED", "PRIVATE")
_DASHLETS = {
    "title": "/components/title/collaboration-title",
    "navigation": "/components/navigation/collaboration-navigation",
    "component-1-1": "/components/dashlets/colleagues",
    "component-2-1": "/components/dashlets/docsummary",
    "component-2-2": "/components/dashlets/activityfeed",
}


def site_of(repo: Repository, node: Node) -> Node | None:
    return next((above for above in (node, *repo.ancestors(node)) if above.type == "st:site"), None)


def role_group(repo: Repository, site: Node, role: str) -> Authority:
    return people.group(repo, f"GROUP_site_{site.name}_{role}")


def role_entry(site: Node, role: str) -> Entry:
    return Entry(f"GROUP_site_{site.name}_{role}", role)


def role_of(repo: Repository, site: Node, member: Authority, *, direct: bool = False) -> str | None:
    """A role given to the member itself comes first, then the strongest that its groups have."""
    for groups in (list(member.groups), [] if direct else access.groups_of(repo.state, member)):
        for role in SITE_ROLES:
            if role_entry(site, role).authority in groups:
                return role
    return None


def create(repo: Repository, name: str, values: dict[str, object], visibility: str, *, dashboard: bool) -> Node:
    if not re.fullmatch(r"[A-Za-z0-9-]{1,72}", name):
        raise Refusal(400, f"Invalid site id, which takes up to 72 letters, digits and dashes: {name}")
    if any(group.lower() == f"group_site_{name.lower()}" for group in repo.state.groups):
        raise Refusal(409, f"A site named {name} exists, perhaps in the trashcan")
    site = tree.create(repo, repo.place("Sites"), "st:site", name, values | {"st:sitePreset": "site-dashboard"})
    edits.add_aspect(repo, site, "cm:tagscope")
    everyone = people.add_group(repo, f"GROUP_site_{name}")
    for role in SITE_ROLES:
        people.join(repo, everyone, people.add_group(repo, role_entry(site, role).authority))
    people.join(repo, role_group(repo, site, "SiteManager"), people.person(repo, "-me-"))
    library = tree.create(repo, site, "cm:folder", "documentLibrary", {"st:componentId": "documentLibrary"})
    edits.add_aspect(repo, library, "cm:tagscope")
    set_visibility(repo, site, visibility)
    if dashboard:
        _add_dashboard(repo, site)
    return site


def set_visibility(repo: Repository, site: Node, visibility: str) -> None:
    if visibility not in VISIBILITIES:
        raise Refusal(400, f"Unknown site visibility: {visibility}")
    edits.set_properties(repo, site, {"st:siteVisibility": visibility})
    roles = [role_entry(site, role) for role in SITE_ROLES]
    public = Entry(EVERYONE, "SiteConsumer")
    kept = [entry for entry in acls.settings(repo, site)[0] if entry != public]
    entries = [*kept, *roles, Entry(EVERYONE, "ReadPermissions"), *([] if visibility == "PRIVATE" else [public])]
    acls.set_permissions(repo, site, entries, inherits=False)
    for folder in repo.children(site):
        if repo.is_a(folder, "cm:folder") and "sys:hidden" not in folder.aspects:
            own, is_public = acls.settings(repo, folder)[0], visibility == "PUBLIC"
            acls.set_permissions(repo, folder, own if is_public else [*own, *roles], inherits=is_public)


def delete(repo: Repository, site: Node, *, permanent: bool) -> None:
    removal.delete(repo, site, permanent=permanent)
    if permanent:
        drop_groups(repo, site)


def drop_groups(repo: Repository, site: Node) -> None:
    for suffix in ("", *(f"_{role}" for role in SITE_ROLES)):
        if group := repo.state.groups.get(f"GROUP_site_{site.name}{suffix}"):
            people.delete_group(repo, group)


def _add_dashboard(repo: Repository, site: Node) -> None:
    def add(folder: str, name: str, tag: str, fields: dict[str, str]) -> None:
        root = Element(tag)
        for key, text in fields.items():
            SubElement(root, key).text = text
        node = tree.create(repo, tree.make_folders(repo, config, folder), "cm:content", name)
        edits.write_bytes(repo, node, Blob.of(tostring(root, encoding="UTF-8", xml_declaration=True)))

    config = tree.create(repo, site, "cm:folder", "surf-config")
    edits.add_aspect(repo, config, "sys:hidden")
    page = {"title": "Collaboration Site Dashboard", "template-instance": "dashboard-2-columns-wide-right"}
    add(f"pages/site/{site.name}", "dashboard.xml", "page", page)
    for region, url in _DASHLETS.items():
        guid = f"page.{region}.site~{site.name}~dashboard"
        fields = {"guid": guid, "scope": "page", "region-id": region, "source-id": f"site/{site.name}/dashboard"}
        add("components", guid + ".xml", "component", fields | {"url": url})

"""From the two shapes in which Alfresco shows a node, REST's entry and the feed's row, to one `Node`."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

from bothways.connectors.alfresco import stamps, values
from bothways.connectors.alfresco.dictionary import Models, is_local, is_local_association
from bothways.connectors.alfresco.session import CLOCK_SLACK_MS, Json
from bothways.nodes import Association, Audit, Content, Entry, Lock, Node, Permissions, Stamp, Value

INCLUDE = "path,permissions,isLocked,association"
STAGING, LEASES = "bothways.staging", "bothways.leases"
SYSTEM_USER = "System"
CM = "{http://www.alfresco.org/model/content/1.0}"
TOP = "/{http://www.alfresco.org/model/application/1.0}company_home"
# They can do everything whatever an entry says.
ALL_POWERFUL = ("ROLE_OWNER", "ROLE_ADMINISTRATOR", SYSTEM_USER)
SURF_CONFIG = "surf-config"
# The title of a site that we have begun to create.
UNFINISHED = "Bothways is creating this site"
PEERS = "person"
# Items of these facets change without a trace on the node that they belong to.
TRACELESS = frozenset({"comment", "rule", "member", "dashboard"})
PATH_STEP = re.compile(r"/(\{[^}]*\}[^/]*)")
# The steps by which a path enters a node's comments or rules, and those that lead to a site.
ATTACHED = ("{http://www.alfresco.org/model/forum/1.0}discussion", "{http://www.alfresco.org/model/rule/1.0}ruleFolder")
SITES = TOP + "/{http://www.alfresco.org/model/site/1.0}sites/"


class Notes(NamedTuple):
    """What we keep in `Node.local`."""

    marks: Mapping[str, stamps.Mark] = {}
    # The facets that the node may have items of.
    facets: frozenset[str] = frozenset()
    # As `Node.revision`, but of the node without its facets.
    revision: str | None = None
    # Only documents take a lock. Links do not.
    lockable: bool = True


def read_entries(raw: Iterable[Json]) -> frozenset[Entry]:
    """REST cannot write entries for roles. Leaving one out is safe unless it is a deny that has an effect."""
    entries = (Entry(item["authorityId"], item["name"], item["accessStatus"] == "ALLOWED") for item in raw)
    return frozenset(
        entry
        for entry in entries
        if entry.authority not in ALL_POWERFUL and not (entry.allowed and entry.authority.startswith("ROLE_"))
    )


def entry_names(entry: Json) -> list[str]:
    return [entry["nodeType"], *entry.get("aspectNames", ()), *entry.get("properties", ())]


def entry_syncs(entry: Json, models: Models) -> bool:
    steps = [*entry.get("path", {}).get("elements", ()), entry]
    if len(steps) > 1 and entry.get("association", {}).get("assocType", "cm:contains") != "cm:contains":
        return False
    for above, step in pairwise(steps):
        if (above.get("nodeType"), step["name"]) in (("fm:forum", "Comments"), ("st:site", SURF_CONFIG)):
            return False
    if is_unfinished(entry["nodeType"], entry.get("properties", {}).get("cm:title")):
        return False
    return _syncs(entry["nodeType"], entry.get("aspectNames", ()), [step["name"] for step in steps], models)


def is_staged(entry: Json) -> bool:
    """Whether the node is in our own closed folder, or went to the trashcan from there."""
    return any(step.get("name") == STAGING for step in entry.get("path", {}).get("elements", ()))


def is_unfinished(type: str, title: object) -> bool:
    return type == "st:site" and UNFINISHED in str(title)


def row_owner(row: Json) -> str | None:
    """Of a node that is part of a comment, a rule or a dashboard: the node that this belongs to."""
    for route in row["paths"]:
        path = route["path"]
        if "qname" not in route and (SURF_CONFIG in path or ATTACHED[0] in path or ATTACHED[1] in path):
            for depth, (step, above) in enumerate(
                zip(PATH_STEP.findall(path), route["apath"].split("/")[1:], strict=False)
            ):
                if step in ATTACHED or (depth == 3 and step == CM + SURF_CONFIG and path.startswith(SITES)):
                    return str(above)
    return None


def row_parents(row: Json, models: Models) -> frozenset[Association]:
    """The secondary ones."""
    parts = [text.split("|") for text in row.get("parentAssocs", ()) if text.rsplit("|", 2)[1] == "false"]
    found = [Association(models.short_name(part[2]), part[0].rpartition("/")[2], True) for part in parts]
    return frozenset(each for each in found if not is_local_association(each.type))


def row_syncs(row: Json, models: Models) -> bool:
    if not any(route["path"].startswith(TOP) for route in row["paths"]):
        return False
    if row_owner(row) or is_unfinished(row["type"], row["properties"].get(CM + "title")):
        return False
    contained = row["paths"][0]["path"] == TOP or any(_is_primary(text) for text in row.get("parentAssocs", ()))
    names = [name for route in row["namePaths"][:1] for name in route["namePath"]]
    return contained and _syncs(row["type"], row["aspects"], names, models)


def _is_primary(association: str) -> bool:
    return association.split("|")[2] == CM + "contains" and association.rsplit("|", 2)[1] == "true"


def _syncs(type: str, aspects: Iterable[str], path: list[str], models: Models) -> bool:
    return type in models.folders and "cm:workingcopy" not in aspects and STAGING not in path and LEASES not in path


def from_entry(entry: Json, models: Models, now: int, **known: Any) -> Node:
    raw = entry.get("properties", {})
    properties = {}
    for name, item in raw.items():
        definition = models.properties.get(name)
        if definition and definition.syncs:
            properties[name] = values.read(values.FROM_REST[definition.kind], item, definition.multiple)
    elements = entry.get("path", {}).get("elements", ())
    content, access = entry.get("content", {}), entry.get("permissions")
    stored_lock = entry.get("isLocked") and raw.get("cm:lockLifetime") != "EPHEMERAL"
    return _node(
        entry["id"],
        entry["nodeType"],
        entry.get("aspectNames", ()),
        raw | {name: raw[name]["id"] for name in ("cm:owner", "cm:lockOwner") if name in raw},
        properties,
        entry_audit(entry),
        _lock(raw["cm:lockOwner"]["id"], raw, values.read_time) if stored_lock else None,
        models,
        now,
        partial=True,  # an entry does not show whether the node has secondary parents
        name=entry["name"],
        parent=entry.get("parentId", ""),
        content=Content(content.get("sizeInBytes", 0), content.get("mimeType"), content.get("encoding")),
        permissions=access and Permissions(access["isInheritanceEnabled"], read_entries(access.get("locallySet", ()))),
        ancestors=tuple(element["id"] for element in elements),
        path=tuple(element["name"] for element in elements),
        **known,
    )


def entry_audit(entry: Json) -> Audit:
    return Audit(
        entry.get("createdByUser", {}).get("id", ""),
        _millis(entry.get("createdAt"), values.read_time),
        entry.get("modifiedByUser", {}).get("id", ""),
        _millis(entry.get("modifiedAt"), values.read_time),
    )


def from_row(row: Json, models: Models, now: int, language: str, partial: bool, **known: Any) -> Node | None:
    """None if the row does not tell which of several routes to the node is the primary one."""
    raw = {models.short_names.get(name, name): item for name, item in row["properties"].items()}
    routes = [route["apath"] for route in row["paths"] if "qname" not in route]
    ancestors = tuple(routes[0].split("/")[2:])
    paths = {tuple(route["namePath"]) for route in row["namePaths"]}
    paths = {path for path in paths if len(path) == len(ancestors) + 1 and path[-1] == raw["cm:name"]}
    if len(routes) != 1 or len(paths) != 1:
        return None

    def text(item: Any) -> Value:
        return values.shown(values.languages(item), language) or None

    properties, translations = {}, {}
    for name, item in raw.items():
        definition = models.properties.get(name)
        if not (definition and definition.syncs and item):
            continue
        reader = values.FROM_FEED.get(definition.kind, text)
        try:
            if reader is text and not definition.multiple:
                texts = values.languages(item)
                if others := {locale: each for locale, each in texts.items() if each and locale != language}:
                    translations[name] = others
            elif reader is text and not all(each and values.languages(each).get(language) for each in item):
                raise values.Unclear
            properties[name] = values.read(reader, item, definition.multiple)
        except (values.Unclear, ValueError):
            partial = True

    lock = _lock(raw["cm:lockOwner"], raw, datetime.fromisoformat) if raw.get("cm:lockOwner") else None
    if lock and lock.expires:
        partial = True  # only the server's clock can say for sure whether it has expired
        lock = lock if lock.expires > now else None
    content = raw.get("cm:content") or {}
    return _node(
        row_id(row),
        row["type"],
        row["aspects"],
        raw,
        properties,
        row_audit(row),
        lock,
        models,
        now,
        name=raw["cm:name"],
        parent=ancestors[-1] if ancestors else "",
        content=Content(
            int(content.get("size", 0)), content.get("mimetype"), content.get("encoding"), content.get("contentId")
        ),
        translations=translations,
        ancestors=ancestors,
        path=paths.pop()[:-1],
        partial=partial,
        **known,
    )


def row_id(row: Json) -> str:
    return str(row["nodeRef"]).rpartition("/")[2]


def row_audit(row: Json) -> Audit:
    raw = row["properties"]
    return Audit(
        raw.get(CM + "creator") or "",
        _millis(raw.get(CM + "created"), datetime.fromisoformat),
        raw.get(CM + "modifier") or "",
        _millis(raw.get(CM + "modified"), datetime.fromisoformat),
    )


def notes_of(node: Node) -> Notes:
    return node.local if isinstance(node.local, Notes) else Notes()


def marks_of(node: Node) -> Mapping[str, stamps.Mark]:
    return notes_of(node).marks


def same_revision(one: Node, other: Node) -> bool:
    return notes_of(one).revision is not None and notes_of(one).revision == notes_of(other).revision


def _facets(type: str, aspects: Iterable[str], raw: Json, models: Models) -> frozenset[str]:
    signs = {
        "tag": raw.get("cm:taggable"),
        "category": raw.get("cm:categories"),
        "comment": "fm:discussable" in aspects and raw.get("fm:commentCount") not in (0, "0"),
        "rule": "rule:rules" in aspects or "rule:ignoreInheritedRules" in aspects,
        PEERS: type in models.peered or not models.peered.isdisjoint(aspects),
        "member": type == "st:site",
        "dashboard": type == "st:site",
    }
    return frozenset(kind for kind, sign in signs.items() if sign)


def _millis(text: str | None, parse: Callable[[str], datetime]) -> int:
    try:
        return values.millis(parse(text)) if text else 0
    except (ValueError, OverflowError):
        return 0


def _lock(holder: str, raw: Json, parse: Callable[[str], datetime]) -> Lock:
    return stamps.read_lock(holder, _millis(raw.get("cm:expiryDate"), parse) or None, raw.get(stamps.MIRROR))


def _node(
    id: str,
    type: str,
    aspects: Iterable[str],
    raw: Json,
    properties: Mapping[str, Value],
    audit: Audit,
    lock: Lock | None,
    models: Models,
    now: int,
    partial: bool,
    **fields: Any,
) -> Node:
    folder = models.folders.get(type, False)
    label = raw.get("cm:versionLabel") if "cm:versionable" in aspects and not folder else None
    major, _, minor = (label or "").partition(".")
    marks = stamps.read_marks(raw.get(stamps.STAMPS), id, audit.created, "cm:copiedfrom" in aspects)
    facets = _facets(type, aspects, raw, models)
    # Every edit moves cm:modified, unless that lies in the future. Versions and locks never do.
    revision = f"{audit.modified} {label} {lock and tuple(lock)}" if audit.modified <= now + CLOCK_SLACK_MS else None
    return Node(
        id=id,
        folder=folder,
        type=type,
        properties={name: value for name, value in sorted(properties.items()) if value is not None},
        aspects=frozenset(name for name in aspects if not is_local(name)),
        label=label if major.isdecimal() and minor.isdecimal() else None,
        owner=raw.get("cm:owner") or audit.creator or None,
        lock=lock,
        audit=audit,
        by_server=audit.modifier == SYSTEM_USER,
        stamps={route: Stamp(mark.origin, mark.audit) for route, mark in marks.items()},
        notice=raw.get(stamps.NOTICE) or None,
        partial=partial or bool(facets),
        revision=revision if facets.isdisjoint(TRACELESS) else None,
        local=Notes(marks, facets, revision, type not in models.links and not folder),
        **fields,
    )

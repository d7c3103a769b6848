"""A node as the tracking API's `metadata` call shows it."""

import re
import zlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from ..core.errors import Refusal
from ..core.removal import association_text
from ..core.repository import Repository
from ..core.state import Node
from ..core.times import feed_time
from ..core.values import java_text
from ..wire import to_json
from .call import Json

_NOT_IN_A_NAME = re.compile(r"^[^A-Za-z_\u00c0-\ud7a3]|[^\w.\-]|[^\x00-\uffff]|_(?=x[0-9a-fA-F]{4}_)")
_CLASSIFICATIONS = {"cm:taggable": "cm:taggable", "cm:categories": "cm:generalclassifiable"}


class _Route(NamedTuple):
    """One way down from the store's root to a node."""

    above: tuple[Node, ...]
    path: str
    names: tuple[str, ...]


def _locale(locale: str) -> str:
    return locale + "_" if len(locale) < 6 else locale


def _value(kind: str, value: Any) -> Any:
    if value is None or kind == "text":
        return value
    match kind:
        case "date" | "datetime":
            return feed_time(value)
        case "mltext":
            return [{"locale": _locale(k)} | ({} if text is None else {"value": text}) for k, text in value.items()]
        case "locale":
            return _locale(value)
        case "content":
            described = {"encoding": value.encoding, "locale": _locale(value.locale), "mimetype": value.mimetype}
            return {"contentId": str(value.id), "size": str(value.data.size)} | described
    return java_text(value)


@lru_cache(maxsize=4096)
def _iso9075(name: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        units = found[0].encode("utf-16-be", "surrogatepass").hex()
        return "".join(f"_x{units[start : start + 4]}_" for start in range(0, len(units), 4))

    return _NOT_IN_A_NAME.sub(escaped, name)


class Describer:
    """Describes the nodes of one request, working out each folder's paths only once."""

    def __init__(self, repo: Repository, wants: Callable[[str], bool]) -> None:
        self.repo = repo
        self.wants = wants
        self.routes: dict[str, list[_Route]] = {}

    def describe(self, node: Node) -> str:
        """The node's JSON text, which is not always valid: Alfresco does not escape a d:any that is no string."""
        wants = self.wants
        if node.version_of and not self.repo.find(node.version_of):
            raise Refusal(500, f"The live node of version {node.id} does not exist")
        shown: Json = {"id": node.dbid, "tenantDomain": "", "properties": {}, "paths": [], "namePaths": []}
        unescaped: list[str] = []
        optional = {"NodeRef": node.ref, "TxnId": node.txn}
        if not node.former_dbid:
            optional |= {"Type": node.type, "Owner": node.owner}
            shown |= {"aclId": node.acl} if node.acl else {}
            if wants("Properties"):
                shown["properties"] = self._properties(node, unescaped)
            if wants("Aspects") or wants("Paths") or wants("ParentAssociations"):
                shown["aspects"] = list(node.aspects)
            shown |= self._places(node) | self._children(node)
        shown |= {key[0].lower() + key[1:]: value for key, value in optional.items() if value and wants(key)}
        text = to_json(shown)
        for value in unescaped:
            text = text.replace(to_json(value), f'"{value}"')
        return text

    def _properties(self, node: Node, unescaped: list[str]) -> Json:
        dictionary, shown = self.repo.dictionary, {}
        protocol, _, identifier = node.store.partition("://")
        intrinsic = {"sys:node-uuid": node.id, "sys:node-dbid": node.dbid, "cm:name": node.name}
        intrinsic |= {"sys:store-protocol": protocol, "sys:store-identifier": identifier}
        for name, value in (node.props | intrinsic).items():
            prop = dictionary.properties[name]
            if not prop.indexed:
                continue
            is_list = prop.multiple and isinstance(value, tuple)
            items: Any = value if is_list else (value,)
            converted = [_value(prop.kind, item) for item in items]
            shown[dictionary.long(name)] = converted if is_list else converted[0]
            if prop.kind == "any":
                unescaped += [java_text(item) for item in items if isinstance(item, tuple | list | dict)]
        return shown

    def _routes(self, node: Node) -> list[_Route]:
        if node.id not in self.routes:
            prefix, _, local = node.step.partition(":")
            step = "/" + self.repo.dictionary.long(f"{prefix}:{_iso9075(local)}")
            parents = [self.repo.state.nodes[parent] for parent, _ in node.parents]
            self.routes[node.id] = [
                _Route((*route.above, parent), route.path + step, (*route.names, node.name))
                for parent in parents
                for route in self._routes(parent)
            ]
            if not parents or node.type == "cm:category_root":  # which is a root too, so each category has two routes
                self.routes[node.id].append(_Route((), "", ()))
        return self.routes[node.id]

    def _places(self, node: Node) -> Json:
        repo, long = self.repo, self.repo.dictionary.long
        shown: Json = {}
        categories = [
            (category, aspect)
            for name, aspect in _CLASSIFICATIONS.items()
            for ref in node.props.get(name) or ()
            if (category := repo.find(ref or ""))
        ]
        if self.wants("ParentAssociations") and node.parent:
            links = [association_text(repo, parent, via, node) for parent, via in node.parents]
            for category, _ in categories:
                links += [f"{category.ref}|{node.ref}|{long('cm:subcategories')}|{{}}member|false|-1"] * 2
            shown |= {"parentAssocs": links, "parentAssocsCrc": zlib.crc32(to_json(links).encode())}
        if self.wants("Paths") and node.parent:
            routes = [(route, Json()) for route in self._routes(node)]
            routes += [
                (_Route((*above, category), path + "/{}member", (*names, node.name)), {"qname": long(aspect)})
                for category, aspect in categories
                for above, path, names in self._routes(category)
            ]
            shown["paths"] = [
                {"apath": "".join("/" + step.id for step in route.above), "path": route.path} | more
                for route, more in routes
            ]
            shown["namePaths"] = [{"namePath": route.names} for route, _ in routes if route.names]
            shown["ancestors"] = list({step.ref: None for route, _ in routes for step in route.above})
        return shown

    def _children(self, node: Node) -> Json:
        nodes, shown = self.repo.state.nodes, dict[str, Any]()
        if (node.children or node.secondary_children) and (self.wants("ChildAssociations") or self.wants("ChildIds")):
            links = [(nodes[child], nodes[child].via) for child in node.children]
            links += [(nodes[child], via) for child, via in node.secondary_children]
            if self.wants("ChildAssociations"):
                shown["childAssocs"] = [association_text(self.repo, node.id, via, child) for child, via in links]
            if self.wants("ChildIds"):
                shown["childIds"] = [child.dbid for child, _ in links]
        return shown

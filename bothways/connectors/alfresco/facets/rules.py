"""A folder's rules: each whole as `rule/NAME`, and `rules/order`, `rules/linked` and `rules/inherited`.

A rule runs on what Bothways writes too. Running twice does no harm if it only sets something. Any other rule would
send its mail twice, or copy its own copies for ever, so it arrives switched off: the original then runs once on
each node, whichever side that came from, and its results travel.
"""

import re
from collections.abc import Mapping
from typing import Any

from bothways.connectors.alfresco import values
from bothways.connectors.alfresco.facets.base import Extras, Facet, in_turn
from bothways.connectors.alfresco.facets.classification import Categories
from bothways.connectors.alfresco.session import PRIVATE_API, STORE, Json, Refusal, Session, node_path
from bothways.connectors.alfresco.tracking import Recent
from bothways.errors import Rejected, Stale
from bothways.nodes import Node, Ref, Value

ORDER, LINKED, INHERITED = "rules/order", "rules/linked", "rules/inherited"
REPEATABLE = frozenset(
    {"add-features", "remove-features", "set-property-value", "specialise-type", "link-category", "move"}
)
RUNS_ELSEWHERE = " [Bothways: switched off here, as it runs on the other repository]"
NODE_ID = re.compile(f"(?:{STORE})?([0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}})")
# These hold what a user typed, even if it looks like an id.
TEXTS = ("name", "description", "value", "parameter", "subject", "text")
INHERITANCE = ("rule-settings", "-isInheritanceEnabled-")


class Rules(Facet):
    kinds = ("rule", "rules")

    def __init__(self, session: Session, categories: Categories, owners: Recent[str, str]) -> None:
        super().__init__(session)
        self._categories, self._owners = categories, owners

    async def _call(self, method: str, folder: Node, *path: str, **options: Any) -> Json:
        return await self._session.call(method, node_path(folder.id, *path), api=PRIVATE_API, **options)

    async def _rule_set(self, folder: Node) -> Json | None:
        """The folder's own, or the one that it is linked to."""
        sets = self._session.entries(
            node_path(folder.id, "rule-sets"), PRIVATE_API, include="owningFolder,inclusionType"
        )
        return next(iter([entry async for entry in sets if entry["inclusionType"] != "inherited"]), None)

    async def _own(self, folder: Node, rule_set: Json | None) -> dict[str, Json]:
        """In the order that they run. Several may have one name."""
        rules: dict[str, Json] = {}
        if rule_set and rule_set["owningFolder"] == folder.id:
            path = node_path(folder.id, "rule-sets", rule_set["id"], "rules")
            async for rule in self._session.entries(path, PRIVATE_API):
                key = f"rule/{rule.get('name', '')}"
                while key in rules:
                    key += "+"
                rules[key] = rule
                self._owners.put(rule["id"], folder.id)
        return rules

    async def read(self, node: Node) -> Extras:
        rule_set = await self._rule_set(node)
        rules = await self._own(node, rule_set)
        found = {key: await self._portable(_as_meant(rule), None) for key, rule in rules.items()}
        if len(rules) > 1:
            found[ORDER] = tuple(rules)
        if rule_set and rule_set["owningFolder"] != node.id:
            found[LINKED] = Ref(rule_set["owningFolder"])
        if not (await self._call("GET", node, *INHERITANCE))["value"]:
            found[INHERITED] = False
        return found

    async def _portable(self, item: Any, key: str | None) -> Value:
        """With nodes as references, and categories by their paths."""
        if isinstance(item, dict):
            keys = {"parameter": "category-value"} if item.get("field") == "category" else {}
            return {name: await self._portable(each, keys.get(name, name)) for name, each in item.items()}
        if isinstance(item, list):
            return tuple([await self._portable(each, key) for each in item])
        if isinstance(item, str) and key not in TEXTS and (id := NODE_ID.fullmatch(item)):
            path = await self._categories.path(id[1]) if key == "category-value" else None
            return {"category": path} if path else Ref(id[1])
        return item  # type: ignore[no-any-return]

    async def _local(self, value: Value) -> Any:
        match value:
            case Ref():
                return value.id
            case {"category": str(path)}:
                return await self._categories.provide(path)
            case dict():
                return {name: await self._local(each) for name, each in value.items()}
            case tuple():
                return [await self._local(each) for each in value]
        if fault := values.fault(value):
            raise Rejected(f"{self._session.name}: a rule {fault}")
        return value

    async def write(self, node: Node, changes: Extras) -> None:
        rule_set = await self._rule_set(node)
        if rule_set and rule_set["owningFolder"] != node.id:
            if LINKED not in changes and any(changes[key] for key in changes if key.startswith("rule/")):
                # The server would add the rule to the other folder.
                raise Rejected(f"{self._session.name}: {node.name} is linked to other rules, and cannot have its own")
            if LINKED in changes:
                await self._call("DELETE", node, "rule-set-links", rule_set["id"], expect=None)
        present, order = await self._own(node, rule_set), values.items(node.extras.get(ORDER))
        keys = sorted((key for key in changes if key.startswith("rule/")), key=lambda key: _rank(order, key))
        await in_turn(self._put(node, changes[key], present.get(key)) for key in keys)
        if order != (None,):
            await self._sort(node, order)
        if INHERITED in changes:
            await self._call("PUT", node, *INHERITANCE, json={"value": changes[INHERITED] is None})
        if isinstance(owner := changes.get(LINKED), Ref):
            await self._link(node, owner.id)

    async def _put(self, folder: Node, value: Value, present: Json | None) -> None:
        path = ("rule-sets", "-default-", "rules")
        if value is None:
            if present:
                await self._call("DELETE", folder, *path, present["id"], expect=None)
            return
        rule = await self._local(value)
        if _runs_once(rule) and not (present and _runs_once(present)):
            rule |= {"isEnabled": False, "description": rule.get("description", "") + RUNS_ELSEWHERE}
        try:
            await self._call(
                *(("PUT", folder, *path, present["id"]) if present else ("POST", folder, *path)), json=rule
            )
        except Refusal as refusal:
            raise Rejected(f"the rule {rule.get('name')!r} is refused. {refusal}") from refusal

    async def _sort(self, folder: Node, order: tuple[Value, ...]) -> None:
        rules = await self._own(folder, rule_set := await self._rule_set(folder))
        if rule_set and (keys := sorted(rules, key=lambda key: _rank(order, key))) != list(rules):
            body = {"id": rule_set["id"], "ruleIds": [rules[key]["id"] for key in keys]}
            await self._call("PUT", folder, "rule-sets", rule_set["id"], json=body, params={"include": "ruleIds"})

    async def _link(self, folder: Node, owner: str) -> None:
        try:
            await self._call("POST", folder, "rule-set-links", json={"id": owner})
        except Refusal as refusal:
            if "rule:rules" in (await self._session.find(node_path(owner)) or {}).get("aspectNames", ()):
                raise
            raise Stale(f"{self._session.name}: the rules that {folder.name} links to are yet to arrive") from refusal


def _rank(order: tuple[Value, ...], key: str) -> int:
    return order.index(key) if key in order else len(order)


def _runs_once(rule: Mapping[str, Any]) -> bool:
    actions = {action["actionDefinitionId"] for action in rule.get("actions", ())}
    return bool(rule.get("isEnabled")) and not actions <= REPEATABLE


def _as_meant(rule: Json) -> Json:
    """Without its id, and without what we changed on the way in."""
    rule = {name: value for name, value in rule.items() if name not in ("id", "isShared")}
    description, marked, _ = f" {rule.pop('description', '')}".partition(RUNS_ELSEWHERE)
    rule["triggers"] = sorted(rule.get("triggers", ()))
    return (
        rule | ({"isEnabled": True} if marked else {}) | ({"description": description[1:]} if description[1:] else {})
    )

"""Folder rules, through the private API."""

from typing import Any

from ..core import access, edits, removal, rules, tree
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.rules import RULE_FOLDER
from ..core.state import LIVE, Node
from .call import Call, Json, compact, shaped
from .routing import route

_SWITCHES = ("isEnabled", "isInheritable", "isAsynchronous")
_FIELDS: dict[str, type] = {
    **dict.fromkeys(("id", "name", "description", "errorScript"), str),
    **dict.fromkeys((*_SWITCHES, "isShared"), bool),
    "triggers": list,
    "actions": list,
    "conditions": dict,
}
_TRIGGERS = ("inbound", "update", "outbound")
_INHERITANCE = "-isInheritanceEnabled-"


def _folder(call: Call, node_id: str, permission: str = "Read") -> Node:
    folder = call.node(node_id)
    if not call.repo.is_a(folder, "cm:folder"):
        raise Refusal(400, "NodeId of a folder is expected!")
    access.require(call.repo, folder, permission)
    return folder


def _rule_set(call: Call, folder: Node, set_id: str) -> Node:
    for found, inherited in rules.rule_sets(call.repo, folder):
        if set_id == found.id or (set_id == "-default-" and not inherited):
            return found
    raise Refusal(404, f"The folder {folder.id} has no rule set {set_id}")


def _rule(repo: Repository, rule_id: str) -> Node:
    holder = repo.get(rule_id)
    if holder.rule is None:
        raise Refusal(400, "NodeId of a rule is expected!")
    return holder


def _condition(sent: Any, *, top: bool) -> Json:
    given = shaped(sent, inverted=bool, booleanMode=str, compositeConditions=list, simpleConditions=list)
    names = ("field", "comparator", "parameter")
    simple = [shaped(item, *names, **dict.fromkeys(names, str)) for item in given.get("simpleConditions", ())]
    inner = [_condition(item, top=False) for item in given.get("compositeConditions", ())]
    mode = {"inverted": given.get("inverted", False), "booleanMode": given.get("booleanMode", "and").lower()}
    if top and simple:  # they are read back inside one composite
        nested = mode | compact(simpleConditions=simple, compositeConditions=inner)
        return {"inverted": False, "booleanMode": "and", "compositeConditions": [nested]}
    return mode | compact(simpleConditions=simple, compositeConditions=inner)


def _action(repo: Repository, sent: Any) -> Json:
    given = shaped(sent, "actionDefinitionId", actionDefinitionId=str, params=dict)
    if given["actionDefinitionId"] == "create-version":  # it can be run, but is not among the public actions
        raise Refusal(400, "Invalid rule action definition requested create-version")
    rules.check_action(repo, given["actionDefinitionId"], given.get("params", {}))
    params = {k: v.removeprefix(LIVE + "/") if isinstance(v, str) else v for k, v in given.get("params", {}).items()}
    return {"actionDefinitionId": given["actionDefinitionId"]} | ({"params": params} if params else {})


def _store(repo: Repository, holder: Node, body: Json) -> Json:
    triggers = body.get("triggers", ["inbound"])
    if not body.get("actions") or not triggers or any(trigger not in _TRIGGERS for trigger in triggers):
        raise Refusal(400, "A rule needs at least one action, and known triggers")
    rule = compact(
        id=holder.id,
        name=body["name"],
        description=body.get("description"),
        errorScript=body.get("errorScript"),
        triggers=triggers,
        actions=[_action(repo, item) for item in body["actions"]],
        conditions=_condition(body["conditions"], top=True) if body.get("conditions") else None,
        **{switch: body.get(switch, False) for switch in _SWITCHES},
    )
    repo.modify(holder)
    repo.set(holder, "rule", rule)
    return rule


@route("GET /private/nodes/{id}/rule-sets")
def list_rule_sets(call: Call, node_id: str) -> Json:
    folder = _folder(call, node_id)

    def show(item: tuple[Node, bool]) -> Json:
        found, inherited = item
        inclusion = "inherited" if inherited else "owned" if found.parent == folder.id else "linked"
        details = {"owningFolder": found.parent, "inclusionType": inclusion, "ruleIds": list(found.children)}
        return {"id": found.id} | {key: value for key, value in details.items() if key in call.include}

    return call.page(list(rules.rule_sets(call.repo, folder))[::-1], show)


@route("PUT /private/nodes/{id}/rule-sets/{set}")
def reorder_rules(call: Call, node_id: str, set_id: str) -> Json:
    rule_set = _rule_set(call, _folder(call, node_id, "ChangePermissions"), set_id)
    order = call.body(id=str, ruleIds=list).get("ruleIds", list(rule_set.children))
    if sorted(map(str, order)) != sorted(rule_set.children):
        raise Refusal(400, "Unexpected set of rule ids")
    call.repo.set(rule_set, "children", dict.fromkeys(order))
    for holder in call.repo.children(rule_set):
        call.repo.touch(holder)
    return {"entry": {"id": rule_set.id} | ({"ruleIds": order} if "ruleIds" in call.include else {})}


@route("GET /private/nodes/{id}/rule-sets/{set}/rules")
def list_rules(call: Call, node_id: str, set_id: str) -> Json:
    holders = call.repo.children(_rule_set(call, _folder(call, node_id), set_id))
    return call.page([holder.rule for holder in holders if holder.rule], dict)


@route("POST /private/nodes/{id}/rule-sets/{set}/rules", 201)
def create_rules(call: Call, node_id: str, set_id: str) -> Json:
    repo, folder = call.repo, _folder(call, node_id, "ChangePermissions")
    if rules.rule_set(repo, folder) is None:
        tree.create(repo, folder, "cm:systemfolder", "rules", via=RULE_FOLDER).step = RULE_FOLDER
    rule_set = _rule_set(call, folder, set_id)

    def create(sent: Any) -> Json:
        body = shaped(sent, "name", **_FIELDS)
        # With an id, the rule of that id is overwritten wherever it is.
        holder = _rule(repo, body["id"]) if "id" in body else tree.create(repo, rule_set, "rule:rule", None)
        access.require(repo, holder, "WriteProperties")
        return _store(repo, holder, body)

    return call.each(create)


def _rule_in(call: Call, node_id: str, set_id: str, rule_id: str, permission: str) -> Node:
    holder = _rule(call.repo, rule_id)
    if holder.parent != _rule_set(call, _folder(call, node_id, permission), set_id).id:
        raise Refusal(400, f"The rule {rule_id} is not in this rule set")
    return holder


@route("GET /private/nodes/{id}/rule-sets/{set}/rules/{rule}")
def get_rule(call: Call, node_id: str, set_id: str, rule_id: str) -> Json:
    return {"entry": _rule_in(call, node_id, set_id, rule_id, "Read").rule}


@route("PUT /private/nodes/{id}/rule-sets/{set}/rules/{rule}")
def update_rule(call: Call, node_id: str, set_id: str, rule_id: str) -> Json:
    holder = _rule_in(call, node_id, set_id, rule_id, "ChangePermissions")
    return {"entry": _store(call.repo, holder, call.body("name", **_FIELDS))}


@route("DELETE /private/nodes/{id}/rule-sets/{set}/rules/{rule}")
def delete_rule(call: Call, node_id: str, set_id: str, rule_id: str) -> None:
    repo, holder = call.repo, _rule_in(call, node_id, set_id, rule_id, "ChangePermissions")
    rule_set = repo.get(holder.parent or "")
    removal.destroy(repo, holder)
    if not rule_set.children:
        for folder, _ in rule_set.parents[::-1]:
            removal.remove_aspect(repo, repo.get(folder), "rule:rules")


@route("POST /private/nodes/{id}/rule-set-links", 201)
def link_rule_set(call: Call, node_id: str) -> Json:
    repo, folder = call.repo, _folder(call, node_id, "ChangePermissions")
    other = call.node(call.body("id", id=str)["id"])
    rule_set = other if other.via == RULE_FOLDER else rules.rule_set(repo, other)
    if rule_set is None or rules.rule_set(repo, folder):
        raise Refusal(400, "Only a folder without rules can be linked, and only to one that has rules")
    tree.add_secondary(repo, folder, rule_set, RULE_FOLDER)
    return {"entry": {"id": rule_set.id}}


@route("DELETE /private/nodes/{id}/rule-set-links/{set}")
def unlink_rule_set(call: Call, node_id: str, set_id: str) -> None:
    folder = _folder(call, node_id, "ChangePermissions")
    if (call.repo.get(set_id).id, RULE_FOLDER) not in folder.secondary_children:
        raise Refusal(400, "The folder is not linked to that rule set")
    removal.remove_aspect(call.repo, folder, "rule:rules")


@route(f"GET /private/nodes/{{id}}/rule-settings/{_INHERITANCE}")
def get_inheritance(call: Call, node_id: str) -> Json:
    return {"entry": {"key": _INHERITANCE, "value": "rule:ignoreInheritedRules" not in _folder(call, node_id).aspects}}


@route(f"PUT /private/nodes/{{id}}/rule-settings/{_INHERITANCE}")
def set_inheritance(call: Call, node_id: str) -> Json:
    folder, inherits = _folder(call, node_id, "ChangePermissions"), call.body("value", key=str, value=bool)["value"]
    (removal.remove_aspect if inherits else edits.add_aspect)(call.repo, folder, "rule:ignoreInheritedRules")
    return get_inheritance(call, node_id)

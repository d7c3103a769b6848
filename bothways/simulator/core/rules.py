"""Actions, and the folder rules that run them.

A folder's rules are nodes in a hidden rule folder. A linked folder holds that rule folder as a secondary child.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from . import access, copies, edits, locks, packages, removal, tree, versions
from .errors import Refusal
from .repository import Repository
from .state import LIVE, Node
from .values import convert, in_language, java_text

RULE_FOLDER = "rule:ruleFolder"
Parameters = dict[str, Any]


def _add_features(repo: Repository, node: Node, given: Parameters) -> None:
    dictionary = repo.dictionary
    edits.add_aspect(repo, node, dictionary.known_class(given["aspect-name"], aspect=True))
    for name, value in given.items():
        if prop := dictionary.properties.get(dictionary.short(name)):
            edits.set_properties(repo, node, {prop.name: convert(prop, value, repo.work.language)})


def _remove_features(repo: Repository, node: Node, given: Parameters) -> None:
    removal.remove_aspect(repo, node, repo.dictionary.known_class(given["aspect-name"], aspect=True))


def _set_property(repo: Repository, node: Node, given: Parameters) -> None:
    prop = repo.dictionary.properties[repo.dictionary.short(given["property"])]
    if prop.name == "cm:name":
        tree.rename(repo, node, given["value"])
    else:
        edits.set_properties(repo, node, {prop.name: convert(prop, given["value"], repo.work.language)})


def _specialise(repo: Repository, node: Node, given: Parameters) -> None:
    kind = repo.dictionary.known_class(given["type-name"], aspect=False)
    if repo.dictionary.is_a(kind, node.type):
        specialise(repo, node, kind)


def specialise(repo: Repository, node: Node, kind: str) -> None:
    if kind != node.type:
        repo.modify(node)
        repo.set(node, "type", kind)
        edits.fill(repo, node, kind)
        for parent, _ in node.parents:
            tree.forget_listing(repo, repo.state.nodes[parent])


def _move(repo: Repository, node: Node, given: Parameters) -> None:
    tree.move(repo, node, repo.get(given["destination-folder"]), node.name)


def _copy(repo: Repository, node: Node, given: Parameters) -> None:
    folder = repo.get(given["destination-folder"])
    earlier = (repo.state.nodes[other] for other, kind in node.sources if kind == "cm:original")
    if not any(copy.parent == folder.id for copy in earlier):
        copies.copy(repo, node, folder, node.name)


def _create_version(repo: Repository, node: Node, given: Parameters) -> None:
    access.require(repo, node, "WriteProperties")
    if "cm:versionable" in node.aspects:
        major = java_text(given.get("minor-change", True)) != "true"
        versions.create(repo, node, major, given.get("description"))


def _count(repo: Repository, node: Node, _: Parameters) -> None:
    edits.set_properties(repo, node, {"cm:counter": (node.props.get("cm:counter") or 0) + 1})


def _import(repo: Repository, node: Node, given: Parameters) -> None:
    packages.import_package(repo, node, repo.get(given["destination"]))


# Each action with the parameters it cannot do without.
ACTIONS: dict[str, tuple[Callable[[Repository, Node, Parameters], None], tuple[str, ...]]] = {
    "add-features": (_add_features, ("aspect-name",)),
    "remove-features": (_remove_features, ("aspect-name",)),
    "set-property-value": (_set_property, ("property", "value")),
    "specialise-type": (_specialise, ("type-name",)),
    "move": (_move, ("destination-folder",)),
    "copy": (_copy, ("destination-folder",)),
    "create-version": (_create_version, ()),
    "counter": (_count, ()),
    "import": (_import, ("destination",)),
}
_EDITING = ("add-features", "remove-features", "set-property-value", "specialise-type", "counter")


def check_action(repo: Repository, name: str, given: Parameters) -> None:
    if name not in ACTIONS:
        raise Refusal(400, f"Invalid action definition requested: {name}")
    for key in ACTIONS[name][1]:
        if key not in given:
            raise Refusal(400, f"Missing action's mandatory parameter: {key}")
        if key.startswith("destination"):
            repo.get(str(given[key]))
        elif key.endswith("-name"):
            repo.dictionary.known_class(str(given[key]), aspect=key == "aspect-name")
        elif key == "property" and repo.dictionary.short(str(given[key])) not in repo.dictionary.properties:
            raise Refusal(400, f"Unknown property: {given[key]}")


def run_action(repo: Repository, name: str, node: Node, given: Parameters) -> None:
    check_action(repo, name, given)
    access.require(repo, node, "Read")
    if name in _EDITING:
        locks.require_writable(repo, node)
    ACTIONS[name][0](repo, node, given)


def rule_set(repo: Repository, folder: Node) -> Node | None:
    """The folder's own rule folder, or the one it is linked to."""
    return repo.child(folder, "rules", RULE_FOLDER) if "rule:rules" in folder.aspects else None


def rule_sets(repo: Repository, folder: Node) -> Iterator[tuple[Node, bool]]:
    """The rule folders that reach `folder`, nearest first, and whether each is inherited."""
    for holder in (folder, *repo.ancestors(folder)):
        if found := rule_set(repo, holder):
            yield found, holder is not folder
        if "rule:ignoreInheritedRules" in holder.aspects:
            return


_COMPARATORS: dict[str, Callable[[Any, Any], bool]] = {
    "equals": operator.eq,
    "contains": operator.contains,
    "begins": str.startswith,
    "ends": str.endswith,
    "greater_than": operator.gt,
    "greater_than_equal": operator.ge,
    "less_than": operator.lt,
    "less_than_equal": operator.le,
}


def _simple_holds(repo: Repository, node: Node, field: str, comparator: str, parameter: str) -> bool:
    content = node.content
    if field in ("type", "aspect"):
        return repo.is_a(node, repo.dictionary.short(parameter))
    if field in ("tag", "category"):
        held = node.props.get("cm:taggable" if field == "tag" else "cm:categories") or ()
        return any(parameter in (found.id, found.name) for found in map(repo.find, held) if found)
    of_content = {"size": content.data.size, "mimetype": content.mimetype} if content else {}
    value = of_content.get(field, node.props.get(field))
    if isinstance(value, dict):
        value = in_language(value, repo.work.language)
    if value is None or comparator not in _COMPARATORS:
        return False
    if type(value) in (int, float) and comparator not in ("contains", "begins", "ends"):
        prop = repo.dictionary.properties.get(field, repo.dictionary.properties["sys:node-dbid"])
        return _COMPARATORS[comparator](value, convert(prop, parameter, repo.work.language))
    return _COMPARATORS[comparator](java_text(value).lower(), parameter.lower())


def _holds(repo: Repository, node: Node, condition: dict[str, Any]) -> bool:
    results = [_holds(repo, node, inner) for inner in condition.get("compositeConditions", ())]
    results += [_simple_holds(repo, node, **simple) for simple in condition.get("simpleConditions", ())]
    combine = any if condition.get("booleanMode") == "or" else all
    return combine(results) != bool(condition.get("inverted"))


def fire(repo: Repository) -> None:
    """Run the rules that this transaction has triggered, each at most once on a node."""
    work = repo.work
    for node in (work.new_properties | work.new_content).values():
        if node.id not in work.created:
            work.events += [("update", node, parent) for parent, _ in node.parents]
    done: set[tuple[str, str]] = set()
    reaching: dict[str, list[Node]] = {}
    for trigger, node, folder_id in work.events:
        if folder_id not in reaching:
            reaching[folder_id] = _enabled_rules(repo, folder_id)
        for holder in reaching[folder_id]:
            rule = holder.rule or {}
            if trigger not in rule["triggers"] or not _is_subject(repo, node) or (holder.id, node.id) in done:
                continue
            done.add((holder.id, node.id))
            if _holds(repo, node, rule.get("conditions", {})):
                _run_rule(repo, node, rule)
                # What a rule has copied does not set off the same rule again.
                done.update((holder.id, other) for other, kind in node.sources if kind == "cm:original")


def _enabled_rules(repo: Repository, folder_id: str) -> list[Node]:
    folder = repo.find(folder_id, LIVE)
    return [
        holder
        for rules, inherited in reversed(list(rule_sets(repo, folder)) if folder else [])
        for holder in repo.children(rules)
        if holder.rule and holder.rule["isEnabled"] and (holder.rule["isInheritable"] or not inherited)
    ]


def _is_subject(repo: Repository, node: Node) -> bool:
    return bool(repo.find(node.id)) and node.via == "cm:contains" and "cm:workingcopy" not in node.aspects


def _run_rule(repo: Repository, node: Node, rule: dict[str, Any]) -> None:
    try:
        for action in rule["actions"]:
            run_action(repo, action["actionDefinitionId"], node, action.get("params", {}))
    except Refusal as error:
        raise Refusal(500 if error.status == 409 else error.status, f"A rule failed: {error}") from error

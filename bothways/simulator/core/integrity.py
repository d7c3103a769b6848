"""What is checked as a transaction ends: nodes against their models, and changed models against their nodes."""

import math
import re
from typing import Any

from .dictionary import Constraint, Dictionary, Property
from .errors import Refusal
from .model_xml import read_model
from .repository import Repository
from .state import Node
from .stock import stock_dictionary
from .values import java_text


def _satisfies(rule: Constraint, value: Any) -> bool:
    given, text = rule.parameters, java_text(value)
    match rule.kind:
        case "LIST":
            fold = str if given["caseSensitive"] else str.upper
            return fold(text) in map(fold, given.get("allowedValues", ()))
        case "REGEX":
            return bool(re.fullmatch(given["expression"], text)) == bool(given["requiresMatch"])
        case "LENGTH":
            return bool(given.get("minLength", 0) <= len(text) <= given.get("maxLength", math.inf))
        case "MINMAX":
            return bool(given.get("minValue", -math.inf) <= float(value) <= given.get("maxValue", math.inf))
    return True


def _check_value(prop: Property, stored: Any) -> None:
    values = []
    for item in stored if isinstance(stored, tuple) else [stored]:
        values += [value for value in (item.values() if isinstance(item, dict) else [item]) if value is not None]
    if prop.enforced and not values:
        raise Refusal(422, f"Mandatory property not set: {prop.name}")
    for rule in prop.constraints:
        if not all(_satisfies(rule, value) for value in values):
            raise Refusal(422, f"Invalid property value: {prop.name} breaks the constraint {rule.name}")


def check_node(repo: Repository, node: Node) -> None:
    for cls in (node.type, *node.aspects):
        shape = repo.dictionary.shapes[cls]
        for aspect in shape.mandatory_aspects:
            if aspect not in node.aspects:
                raise Refusal(422, f"Mandatory aspect not set: {aspect}")
        for prop in shape.checked:
            _check_value(prop, node.name if prop.name == "cm:name" else node.props.get(prop.name))


def reload_models(repo: Repository) -> None:
    """Bring the dictionary in line with the model files that this transaction wrote or deleted."""
    state, before = repo.state, repo.dictionary
    for node in repo.work.models.values():
        if repo.find(node.id) and node.props.get("cm:modelActive") and node.content and node.content.data.size:
            repo.put(state.models, node.id, read_model(node.content.data.read(), before))
        else:
            repo.pop(state.models, node.id)
    after = Dictionary([*stock_dictionary().models.values(), *state.models.values()])
    for node_id, model in state.models.items():
        if node_id in repo.work.models:
            repo.put(state.nodes[node_id].props, "cm:modelName", after.long(model.name))
    lost = {name for name in before.classes if name not in after.classes}
    for name, prop in before.properties.items():
        now = after.properties.get(name)
        if now is None or (now.kind, now.multiple) != (prop.kind, prop.multiple):
            lost.add(name)
    for node in state.rows.values() if lost else ():
        if used := lost.intersection((node.type, *node.aspects, *node.props)):
            raise Refusal(500, f"The model cannot be changed while {min(used)} is in use")
    repo.set(state, "dictionary", after)

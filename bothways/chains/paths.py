"""Dotted names: "results.0.name" is inside a payload, and "metadata.status" beside it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from bothways.chains.parts import Message

METADATA = "metadata."
# The name of a payload that has no fields, such as text.
WHOLE = "payload"
LONGEST_NAME = 255


def dig(value: Any, steps: Sequence[str]) -> Any:
    """None if it is not there."""
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list | tuple) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def placed(holder: Any, steps: Sequence[str], value: Any) -> Any:
    """A copy of `holder` with the value there, or for None without one."""
    if not steps:
        return value
    step, inner = steps[0], placed(dig(holder, steps[:1]), steps[1:], value)
    if step.isdecimal() and (isinstance(holder, list | tuple) or (holder is None and step == "0")):
        items = list(holder or ())
        items += [None] * (int(step) + 1 - len(items))
        items[int(step)] = inner
        return items
    fields = {**holder, step: inner} if isinstance(holder, dict) else {step: inner}
    if inner is None:
        del fields[step]
    return fields


def getter(name: str) -> Callable[[Message], Any]:
    if name.startswith(METADATA):
        key = name.removeprefix(METADATA)
        return lambda message: message.metadata.get(key)
    steps = name.split(".")

    def get(message: Message) -> Any:
        payload = message.payload
        if isinstance(payload, dict) and name in payload:
            return payload[name]
        return payload if name == WHOLE else dig(payload, steps)

    return get


def flattened(fields: dict[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Raises ValueError. Each name repeats those around it, so their length is limited, and with it the depth."""
    for key, value in fields.items():
        if len(name := f"{prefix}{key}") > LONGEST_NAME:
            raise ValueError(f"a field's name, with those around it, is over the limit of {LONGEST_NAME} characters")
        if isinstance(value, dict):
            yield from flattened(value, f"{name}.")
        else:
            yield name, value

"""Gives each received message a type, and may say what becomes of it."""

import re
from collections.abc import Callable
from typing import Literal, Self

from pydantic import Field, model_validator

from bothways.chains.parts import Codec, Message, PartSettings, Verdict
from bothways.chains.paths import getter
from bothways.mapping.records import NOTHING, as_text, quoted
from bothways.mapping.settings import Several

Test = Callable[[Message], bool]


class Rule(PartSettings):
    type: str = Field(description="The type of the messages that fit.")
    when: dict[str, Several[str]] = Field({}, description="Fields that must have one of these values, as text.")
    has: Several[str] = Field((), description="Fields that must have a value.")
    match: dict[str, re.Pattern[str]] = Field({}, description="Fields whose whole text must match an expression.")
    then: Literal["accept", "park", "retry", "wait"] | None = Field(
        None, description="What becomes of it. Without this, the transport's status decides."
    )
    reason: str | None = Field(None, description="The field that says what went wrong.")


class ClassifierSettings(PartSettings):
    rules: tuple[Rule, ...] = Field(min_length=1, description="The first rule that fits counts.")

    @model_validator(mode="after")
    def _all_reachable(self) -> Self:
        for rule in self.rules[:-1]:
            if not (rule.when or rule.has or rule.match):
                raise ValueError(f"the rule for {rule.type} fits every message, so it must be the last")
        return self


def _equal(name: str, values: tuple[str, ...]) -> Test:
    get, wanted = getter(name), frozenset(values)
    # A status is the usual test, and is spared the turning into text.
    numbers = frozenset(int(value) for value in values if re.fullmatch("0|[1-9][0-9]{0,17}", value))

    def test(message: Message) -> bool:
        value = get(message)
        return value in numbers if type(value) is int and 0 <= value < 10**18 else _text(value) in wanted

    return test


def _text(value: object) -> str:
    return "" if value is None else value.decode(errors="replace") if isinstance(value, bytes) else as_text(value)


def _present(name: str) -> Test:
    get = getter(name)
    return lambda message: get(message) not in NOTHING


def _matching(name: str, pattern: re.Pattern[str]) -> Test:
    get = getter(name)
    return lambda message: (value := get(message)) is not None and bool(pattern.fullmatch(_text(value)))


def _tests(rule: Rule) -> list[Test]:
    equal = [_equal(name, values) for name, values in rule.when.items()]
    return [*equal, *map(_present, rule.has), *(_matching(name, each) for name, each in rule.match.items())]


class Classifier(Codec):
    Settings = ClassifierSettings

    def __init__(self, settings: ClassifierSettings) -> None:
        super().__init__(settings)
        self._rules = [(rule, _tests(rule)) for rule in settings.rules]

    def decode(self, message: Message) -> None:
        for rule, tests in self._rules:
            for test in tests:
                if not test(message):
                    break
            else:
                message.metadata["type"] = rule.type
                if rule.then or message.verdict:
                    message.verdict = _verdict(rule, message)
                return


def _verdict(rule: Rule, message: Message) -> Verdict | None:
    if rule.then == "accept":
        return None
    before, said = message.verdict, rule.reason and getter(rule.reason)(message)
    reason = quoted(said) if said else before.reason if before else ""
    return Verdict(rule.then or (before.then if before else "park"), f"{rule.type}: {reason}" if reason else rule.type)

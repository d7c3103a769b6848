"""How a node becomes a MARC record, and a record a node, as users write it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from bothways.connectors.marc.records import SINGLE, SINGLE_SUBFIELDS, is_control
from bothways.connectors.rows.settings import Filled
from bothways.mapping.settings import Section
from bothways.routes import RouteRules

LEADER = "00000nam a22000007u 4500"


def _blanks(text: str) -> str:
    return re.sub(r"[#\\_]", " ", text)


def _leader(text: str) -> str:
    if not re.fullmatch(r"[\d ]{5}[acdnp][acdefgijkmoprt][abcdims][ -~]{16}", text := _blanks(text)):
        raise ValueError(f'must be 24 characters with a valid status, type and level, such as "{LEADER}"')
    return f"00000{text[5:9]}a2200000{text[17:20]}4500"


def _pairs(value: object) -> object:
    """{a: x, b: y}, or [{a: x}, {a: y}] to repeat a code."""
    entries = [value] if isinstance(value, dict) else value
    if isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries):
        return [pair for entry in entries for pair in entry.items()]
    return value


Code = Annotated[str, Field(pattern="^[a-z0-9]$")]


class FieldRule(Section):
    tag: str = Field(pattern=r"^[0-9]{3}$", description="Three digits.")
    value: Filled | None = Field(None, description="A control field's text or template.")
    positions: dict[Annotated[int, Field(ge=0, le=39)], Filled] = Field(
        {}, description="For 008: templates by the position at which they start. # is a blank."
    )
    indicators: Annotated[str, Field(pattern=r"^[0-9a-z #\\_]{2}$"), AfterValidator(_blanks)] = Field(
        "  ", description="Two characters. # is a blank."
    )
    subfields: Annotated[tuple[tuple[Code, Filled], ...], BeforeValidator(_pairs)] = Field(
        (), description="Text or a template, by code. One that lacks a value is left out."
    )
    repeat: Literal["field", "subfield"] = Field("field", description="What is repeated for several values.")
    take: Literal["all", "first", "rest"] = Field("all", description="Which of several values are used.")
    split: bool = Field(False, description="Spread a text that is too long over several fields.")
    required: bool = Field(False, description="Park a node that gives this field no value.")

    @model_validator(mode="after")
    def _of_its_kind(self) -> Self:
        if self.tag == "000":
            raise ValueError("the leader is set under leader:")
        if is_control(self.tag):
            if self.subfields or self.split or self.indicators.strip() or bool(self.value) == bool(self.positions):
                raise ValueError(f"{self.tag} is a control field: give it just value:, or for 008 positions:")
        elif self.value or not self.subfields:
            raise ValueError(f"{self.tag} needs subfields:, and has no value: of its own")
        if self.positions and self.tag != "008":
            raise ValueError("only 008 has positions:")
        if self.split and self.tag in SINGLE:
            raise ValueError(f"a record has only one {self.tag}, so it cannot be split")
        codes = [code for code, _ in self.subfields]
        if twice := [code for code in SINGLE_SUBFIELDS.get(self.tag, "") if codes.count(code) > 1]:
            raise ValueError(f"{self.tag} has only one ${twice[0]}")
        return self


STOCK = (
    FieldRule.model_validate({"tag": "008", "positions": {0: "{node.created|%y%m%d}"}}),
    FieldRule.model_validate({"tag": "245", "indicators": "00", "subfields": {"a": "{cm:title}"}}),
    FieldRule.model_validate({"tag": "520", "subfields": {"a": "{cm:description}"}, "split": True}),
    FieldRule.model_validate({"tag": "720", "subfields": {"a": "{cm:author}"}}),
)


class RecordRules(Section):
    leader: Annotated[str, AfterValidator(_leader)] = Field(LEADER, description="Its lengths are worked out for you.")
    fields: tuple[FieldRule, ...] = Field((), description="Without these: 008, title, description and author.")


class MarcRules(RouteRules):
    marc: RecordRules = Field(RecordRules(leader=LEADER, fields=()), description="How a node becomes a record.")


Selector = Annotated[str, Field(pattern=r"^[0-9]{3}[a-z0-9]*\*?$")]
STOCK_PROPERTIES = {"cm:title": "245abnp", "cm:author": "100a", "cm:description": "520a"}

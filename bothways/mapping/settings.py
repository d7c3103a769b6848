"""The steps of a mapping, as users write them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self, TypeVar
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, model_validator

from bothways.errors import ConfigError
from bothways.mapping.templates import PathTemplate, Template

T = TypeVar("T")


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


def _template(value: object) -> object:
    if isinstance(value, str):
        Template(value)
    return value


def _path(text: str) -> str:
    PathTemplate(text)
    return text


def _function(text: str, info: ValidationInfo) -> str:
    where, _, name = text.rpartition(":")
    if not (where and name.isidentifier()):
        raise ValueError('write "file.py:function" or "module:function"')
    folder = Path((info.context or {}).get("folder", ""))
    return f"{folder / where}:{name}" if where.endswith(".py") else text


# One item may stand for a list of one.
Several = Annotated[tuple[T, ...], BeforeValidator(_listed)]
Function = Annotated[str, AfterValidator(_function)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Convert(Section):
    field: Several[str] = Field(description="The field, or a list of them.")
    to: Literal["text", "integer", "number", "boolean", "date"] = Field(description="What its values become.")
    format: str | None = Field(None, description="How dates are written, such as %d/%m/%Y.")
    order: Literal["dmy", "mdy"] | None = Field(None, description="Whether 03/04/2020 starts with the day or month.")
    zone: ZoneInfo | None = Field(None, description="The time zone of times that name none. Without it, UTC.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")


class Split(Section):
    field: str = Field(description="The text to split.")
    by: str = Field(min_length=1, description="The separator.")
    into: tuple[str, ...] = Field((), description="A field for each part. Without it, the field becomes a list.")


class Join(Section):
    field: Several[str] = Field(min_length=1, description="A field with several values, or a list of fields.")
    by: str = Field(min_length=1, description="The separator.")
    into: str | None = Field(None, description="The field for the result. Without it, the first.")


class Lookup(Section):
    field: str = Field(description="The field whose values are looked up.")
    table: dict[str, Any] = Field(description="What each value becomes.")
    into: str | None = Field(None, description="The field for the result. Without it, the same.")
    unknown: Literal["park", "keep", "drop"] = Field("park", description="What to do with a value not in the table.")


class Service(Protocol):
    """A chain, as a mapping knows it."""

    @property
    def fingerprint(self) -> bytes: ...

    async def ask(self, question: Mapping[str, Any]) -> Mapping[str, Any]: ...


def chain_named(name: object, info: ValidationInfo) -> Any:
    """For a validator: one of the config's chains."""
    if (chains := (info.context or {}).get("chains")) is None or not isinstance(name, str):
        raise ValueError("must be the name of an entry under 'chains:', and be used in a system or a route")
    try:
        return chains[name]
    except ConfigError as error:
        raise ValueError(str(error)) from None


class Ask(Section):
    chain: str = Field(description="The chain that leads to the service.")
    send: Several[str] = Field(min_length=1, description="The fields that it is given. With none, it is not asked.")
    take: Several[str] = Field(min_length=1, description="The fields of its answer that are kept.")
    fresh: float = Field(3600, ge=0, description="Seconds for which one question is not asked again.")
    _service: Service | None = None

    @model_validator(mode="after")
    def _connected(self, info: ValidationInfo) -> Self:
        self._service = self._service or chain_named(self.chain, info)
        return self

    @property
    def service(self) -> Service:
        assert self._service
        return self._service


class Step(Section):
    """One action, and which records it is for."""

    rename: dict[str, str] | None = Field(None, description="New names, by old.")
    drop: Several[str] | None = Field(None, description="Fields to leave out. * matches any text.")
    keep: Several[str] | None = Field(None, description="The only fields to keep. * matches any text.")
    convert: Convert | None = Field(None, description="Turn values into dates, numbers or text.")
    split: Split | None = Field(None, description="Part a text at a separator.")
    join: Join | None = Field(None, description="Make one text of several values.")
    lookup: Lookup | None = Field(None, description="Replace values from a table.")
    default: dict[str, Annotated[Any, AfterValidator(_template)]] | None = Field(
        None, description="Values or templates for fields that have none."
    )
    set: dict[str, Annotated[Any, AfterValidator(_template)]] | None = Field(
        None, description="Values or templates for fields, whatever they had."
    )
    type: str | None = Field(None, description="The node's type.")
    aspects: Several[str] | None = Field(None, description="Aspects to add.")
    path: Annotated[str, AfterValidator(_path)] | None = Field(None, description="A template for the target folder.")
    call: Function | None = Field(None, description='Your own function, as "file.py:function" or "module:function".')
    ask: Ask | None = Field(None, description="Ask a service through a chain, and merge its answer in.")
    back: Function | None = Field(None, description="The function that undoes `call`.")

    when: dict[str, Several[str]] | None = Field(None, description="Only where these fields have one of these values.")
    only: Literal["documents", "folders", "all"] | None = Field(None, alias="for", description="Which nodes it is for.")

    @property
    def actions(self) -> list[str]:
        return [name for name in ACTIONS if getattr(self, name) is not None]

    @model_validator(mode="after")
    def _one_action(self) -> Self:
        if not self.actions:
            raise ValueError(f"a step needs one of: {', '.join(ACTIONS)}")
        if len(self.actions) > 1:
            raise ValueError(f"{' and '.join(self.actions)} are separate steps. Start each with its own dash")
        if self.back and not self.call:
            raise ValueError("back: belongs beside a call:")
        if self.rename and len({*self.rename.values()}) < len(self.rename):
            raise ValueError("two fields would get one name, and one be lost. Use a join or a default step")
        return self


ACTIONS = tuple(name for name in Step.model_fields if name not in ("back", "when", "only"))

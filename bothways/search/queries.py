"""A user's question. Its words reach Solr only as the values of parameters that are never parsed as syntax of ours."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from bothways.connectors.solr import geometry
from bothways.connectors.solr.schema import Kind
from bothways.errors import ConfigError
from bothways.mapping import Unmappable, compile_mapping
from bothways.mapping.records import as_text

SEARCHED = "name^4 title^3 description^2 properties text"
HIGHLIGHTED = "name,title,description,text"
ORDERS = {"relevance": "score desc", "newest": "modified desc", "oldest": "modified asc", "largest": "size desc"}
FACET_VALUES = 50
# All of Solr's syntax but phrases, prefixes, a leading minus and OR.
_SYNTAX = re.compile(r"[\\+!():^\[\]{}~?|&/]|\b(?:AND|NOT)\b")


class BadQuery(ConfigError):
    """The question is at fault, and the message is for whoever asked it."""


def _numbers(text: str, meaning: str) -> list[float]:
    try:
        numbers = [float(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != meaning.count(",") + 1:
        raise ValueError(f"write it as {meaning}")
    return numbers


def _box(text: str) -> str:
    return geometry.box(*_numbers(text, "WEST,SOUTH,EAST,NORTH"))


def _near(text: str) -> str:
    latitude, longitude, kilometres = _numbers(text, "LATITUDE,LONGITUDE,KILOMETRES")
    geometry.point(latitude, longitude)
    if not 0 < kilometres <= 20_000:
        raise ValueError("the distance must be above 0 and at most 20000 kilometres")
    return f"{{!geofilt sfield=location pt={latitude!r},{longitude!r} d={kilometres!r}}}"


Short = Annotated[str, Field(max_length=1000)]


class Query(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Words, "phrases", prefix*, -without, OR. Empty finds everything.
    q: Short = ""
    # Each as "field=value".
    where: tuple[Short, ...] = Field((), max_length=20)
    # The id of a folder.
    under: Short | None = None
    box: Annotated[Short, AfterValidator(_box)] | None = None
    polygon: Annotated[str, Field(max_length=100_000), AfterValidator(geometry.shape)] | None = None
    near: Annotated[Short, AfterValidator(_near)] | None = None
    facet: tuple[Short, ...] = Field((), max_length=20)
    sort: Literal["relevance", "newest", "oldest", "largest"] = "relevance"
    start: int = Field(0, ge=0, le=10_000)
    rows: int = Field(10, ge=0, le=1000)

    @classmethod
    def of(cls, given: Mapping[str, object]) -> "Query":
        """Raises BadQuery."""
        try:
            return cls.model_validate(given)
        except ValidationError as failure:
            first = failure.errors()[0]
            raise BadQuery(f"{str(first['loc'][0])[:50]}: {first['msg'].removeprefix('Value error, ')}.") from None

    @property
    def words(self) -> str:
        """`q`, for Solr. Left as it is, "2020/21 to 2021/22" would hold a regular expression."""
        return _SYNTAX.sub(r"\\\g<0>", self.q)

    def parameters(self, exact: Mapping[str, Kind]) -> dict[str, str | int | list[str]]:
        """All but the security filter and `q`. `exact` are the fields that `where` and `facet` may name."""
        found: dict[str, str | int | list[str]] = {"defType": "edismax", "qf": SEARCHED, "uf": "-*", "q.alt": "*:*"}
        found |= {"q.op": "AND", "sow": "true", "sort": f"{ORDERS[self.sort]},id asc"}
        found |= {"start": self.start, "rows": self.rows}
        if self.q.strip():
            found |= {"hl": "true", "hl.fl": HIGHLIGHTED, "hl.encoder": "html", "hl.snippets": 2, "hl.fragsize": 120}
        if self.facet:
            # Without a least count, values of hidden documents are listed too.
            found |= {"facet": "true", "facet.mincount": 1, "facet.limit": FACET_VALUES}
            found["facet.field"] = [_known(field, exact) for field in dict.fromkeys(self.facet)]
        terms = [_term(condition, exact) for condition in self.where]
        terms += [("ancestors", self.under)] if self.under else []
        terms += [("location", f"Intersects({shape})") for shape in (self.box, self.polygon) if shape]
        found |= {f"w{number}": value for number, (_, value) in enumerate(terms)}
        filters = [f"{{!field f={field} v=$w{number}}}" for number, (field, _) in enumerate(terms)]
        found["fq"] = [*filters, *filter(None, [self.near])]
        return found


def _known(field: str, exact: Mapping[str, Kind]) -> str:
    if field not in exact:
        raise BadQuery(f"'{field[:50]}' is not a field to count or filter by. These are: {', '.join(sorted(exact))}.")
    return field


def _term(condition: str, exact: Mapping[str, Kind]) -> tuple[str, str]:
    field, _, value = condition.partition("=")
    if not value:
        raise BadQuery("where: write it as FIELD=VALUE.")
    if (kind := exact[_known(field, exact)].type) == "string":
        return field, value
    try:
        return field, as_text(
            compile_mapping([{"convert": {"field": field, "to": kind}}]).forward({field: value})[field]
        )
    except (Unmappable, KeyError) as error:
        raise BadQuery(f"where: {field} takes a value of the type {kind}.") from error

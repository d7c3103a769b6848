"""One request as a handler sees it, and the conventions that all of REST v1 shares."""

import json
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import parse_qsl

from ..core import access, people
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import Node
from ..faults import Faults
from ..wire import Request

if TYPE_CHECKING:
    from .sign_in import Tickets

T = TypeVar("T")
Json = dict[str, Any]
_ALIASES = {"-root-": "Company Home", "-shared-": "Shared"}
_MAX_JSON_BYTES = 64 << 20


def shaped(body: Any, *required: str, **fields: type) -> Json:
    """Check a JSON object against the fields it may have. Nulls count as absent."""
    if not isinstance(body, dict):
        raise Refusal(400, "Could not read content from HTTP request body: an object is expected")
    given = {key: value for key, value in body.items() if value is not None}
    for key, value in given.items():
        if key not in fields or not isinstance(value, fields[key]):
            raise Refusal(400, f"Could not read content from HTTP request body: unrecognized field or value: {key}")
    for key in required:
        if given.get(key, "") == "":
            raise Refusal(400, f"Field '{key}' is required")
    return given


def flag(options: dict[str, str], name: str) -> bool | None:
    return options[name].lower() == "true" if name in options else None


def listed(entries: list[Json], total: int, skip: int = 0, limit: int = 100) -> Json:
    pagination = {
        "count": len(entries),
        "hasMoreItems": skip + len(entries) < total,
        "totalItems": total,
        "skipCount": skip,
        "maxItems": limit,
    }
    return {"list": {"pagination": pagination, "entries": [{"entry": entry} for entry in entries]}}


def compact(**fields: Any) -> Json:
    """Responses leave out what is null or empty."""
    return {key: value for key, value in fields.items() if value is not None and value not in ("", [])}


class Call:
    def __init__(self, request: Request, repo: Repository, faults: Faults, tickets: "Tickets") -> None:
        self.request = request
        self.repo = repo
        self.faults = faults
        self.tickets = tickets
        self.query = dict(reversed(parse_qsl(request.target.partition("?")[2])))  # of repeats, the first counts
        self.include = [name.strip() for name in self.query.get("include", "").split(",") if name]
        self.language = re.split(r"[-_,;]", request.headers.get("accept-language", ""))[0].lower().strip("* ") or "en"
        self.users: dict[str, Json] = {}

    def json(self) -> Any:
        if self.request.body.size > _MAX_JSON_BYTES:
            raise Refusal(413, "The simulator takes JSON bodies of up to 64 MiB")
        try:
            return json.loads(self.request.body.read())
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"Could not read content from HTTP request body: {error}") from error

    def body(self, *required: str, **fields: type) -> Json:
        body = self.json()
        if isinstance(body, list):
            raise Refusal(405, "Only one entity is supported in the HTTP request body")
        return shaped(body, *required, **fields)

    def each(self, make: Callable[[Any], Json]) -> Json:
        """Handle an object or an array of them. An array of one is answered like an object."""
        body = self.json()
        entries = [make(item) for item in (body if isinstance(body, list) else [body])]
        if not entries:
            raise Refusal(400, "The request body is an empty array")
        return {"entry": entries[0]} if len(entries) == 1 else listed(entries, len(entries))

    def node(self, node_id: str) -> Node:
        """A live node that the caller may read."""
        repo = self.repo
        if node_id in _ALIASES:
            node = repo.place(_ALIASES[node_id])
        elif node_id == "-my-":
            node = repo.get(repo.get(people.person(repo, "-me-").node).props["cm:homeFolder"])
        else:
            node = repo.get(node_id)
        access.require(repo, node, "ReadProperties")
        return node

    def where(self, *known: str) -> dict[str, str]:
        """The equalities of a `where=(a=b AND c='d')` clause."""
        terms = re.findall(r"(\w+)\s*=\s*(?:'([^']*)'|([^\s)]+))", self.query.get("where", ""))
        if any(name not in known for name, _, _ in terms) or ("where" in self.query and not terms):
            raise Refusal(400, f"An invalid WHERE query was received: {self.query['where']}")
        return {name: quoted or bare for name, quoted, bare in terms}

    def trimmed(self, answer: Json) -> Json:
        """Keep of each entry only what `fields=` and `include=` name."""
        if "fields" in self.query:
            kept = [*self.query["fields"].split(","), *self.include]
            for item in answer["list"]["entries"] if "list" in answer else [answer] if "entry" in answer else []:
                item["entry"] = {key: value for key, value in item["entry"].items() if key in kept}
        return answer

    def page(self, items: Sequence[T], render: Callable[[T], Json]) -> Json:
        try:
            skip, limit = int(self.query.get("skipCount", 0)), int(self.query.get("maxItems", 100))
        except ValueError as error:
            raise Refusal(400, f"Invalid paging parameter: {error}") from error
        if skip < 0 or limit < 1:
            raise Refusal(400, "skipCount cannot be negative, and maxItems must be positive")
        return listed([render(item) for item in items[skip : skip + limit]], len(items), skip, limit)

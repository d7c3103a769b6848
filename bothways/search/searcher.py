"""Asks Solr on a user's behalf. Every request carries the security filter, and no failure gives a result."""

from collections.abc import Sequence
from dataclasses import dataclass

from bothways.connectors.base import Person, Secured
from bothways.connectors.sink import veiled
from bothways.connectors.solr import Solr, schema
from bothways.connectors.solr.client import Json, Params, Refusal
from bothways.connectors.solr.settings import SolrRules
from bothways.errors import ConfigError, Unavailable
from bothways.routes import Route
from bothways.search.queries import BadQuery, Query
from bothways.search.security import security_filter

EXACT = "folder", "type", "aspects", "tags", "mime", "creator", "modifier", "author", "route"
SHOWN = *EXACT, "node", "name", "path", "size", "version", "created", "modified", "title", "description", "location"


@dataclass
class Results:
    total: int
    start: int
    # Each with its fields, and as "highlights" passages by field: HTML, with matches in <em> and all else escaped.
    hits: list[Json]
    facets: dict[str, dict[str, int]]


class Searcher:
    """For the one Solr system that `routes` lead to. Users are those of their source."""

    def __init__(self, routes: Sequence[Route]) -> None:
        routes = [route for route in routes if isinstance(route.ends[1].system, Solr)]
        indexes = {system.name: system for route in routes if isinstance(system := route.ends[1].system, Solr)}
        sources = {system.name: system for route in routes if isinstance(system := route.ends[0].system, Secured)}
        if not indexes:
            raise ConfigError("No route leads to a Solr system, so there is nothing to search.")
        # During a rebuild, two systems stand behind one alias.
        places = {(s.url, s.alias or s.collection, s.acl_collection) for s in (i.settings for i in indexes.values())}
        if len(places) > 1 or len(sources) > 1:
            what = f"indexes: {', '.join(indexes)}" if len(places) > 1 else f"sets of users: {', '.join(sources)}"
            raise ConfigError(f"There are several {what}. Choose a route with -r.")
        self.solr, self.source = next(iter(indexes.values())), next(iter(sources.values()), None)
        own = {
            name: kind
            for route in routes
            if isinstance(route.rules, SolrRules)
            for name, kind in schema.own(route.rules).items()
        }
        # What a renamed or removed route left behind has permissions that nobody keeps current. An alias may move
        # at any time to the routes of a config that is newer than ours.
        self._routes = None if self.solr.settings.alias else {name for i in indexes.values() for name in i.index.routes}
        self._shown = ",".join((*SHOWN, *own, "id", "ancestors"))
        self._exact = {name: schema.built_in()[name] for name in EXACT}
        self._exact |= {name: kind for name, kind in own.items() if kind.type != "text"}

    async def person(self, name: str) -> Person:
        """With the groups that the source lists now. Raises BadQuery for a user who is unknown or disabled."""
        if self.source is None:
            raise BadQuery(f"No source of {self.solr.name} has users. Search without a name, for what is public.")
        if (person := await self.source.person(name)) is None:
            raise BadQuery(f"{self.source.name} has no user '{name}', or the account is disabled.")
        return person

    async def search(self, person: Person | None, query: Query) -> Results:
        """With no person, it finds what everyone may read."""
        try:
            answer = await self._ask(person, query.words, query.parameters(self._exact) | {"fl": self._shown})
        except Refusal as refusal:
            # Solr's reason stays out of it, as it may quote the filter.
            try:
                await self._ask(person, "*:*", {"rows": 0})
            except Refusal as plain:  # as while a node's replica of the permissions recovers
                raise Unavailable(f"{self.solr.name} answers no search at present; its log says why") from plain
            raise BadQuery("The index cannot answer that question. Try fewer or plainer words.") from refusal
        hits = answer["response"]["docs"]
        await self._veil(person, hits)
        for hit in hits:
            passages = answer.get("highlighting", {}).get(hit.pop("id"), {})
            hit["highlights"] = {field: found for field, found in passages.items() if found}
        counted = answer.get("facet_counts", {}).get("facet_fields", {})
        facets = {field: dict(zip(pairs[::2], pairs[1::2], strict=True)) for field, pairs in counted.items()}
        return Results(answer["response"]["numFound"], query.start, hits, facets)

    async def _ask(self, person: Person | None, q: str, params: Params) -> Json:
        settings = self.solr.settings
        security = security_filter(self.source.name if self.source else "", person, settings.acl_collection)
        others = params.get("fq", ())
        assert isinstance(others, list | tuple)
        if self._routes is not None:
            security["s_routes"], others = ",".join(sorted(self._routes)), ["{!terms f=route v=$s_routes}", *others]
        return await self.solr.index.client.search(
            settings.alias or settings.collection, q, {**params, **security, "fq": [security["fq"], *others]}
        )

    async def _veil(self, person: Person | None, hits: list[Json]) -> None:
        """A document may be readable inside a folder that is not. That folder's name is then left out of its path."""
        above = [[f"{hit['route']}/{id}" for id in hit.pop("ancestors", ())] for hit in hits]
        readable = set()
        if ids := sorted({id for each in above for id in each}):
            asked: Json = {"fl": "id", "rows": len(ids), "ids_asked": "\0".join(ids), "parting": "\0"}
            answer = await self._ask(person, "{!terms f=id separator=$parting v=$ids_asked}", asked)
            readable = {folder["id"] for folder in answer["response"]["docs"]}
        for hit, folders in zip(hits, above, strict=True):
            hit["path"] = "/" + "/".join(veiled(hit["path"].split("/")[1:], [id in readable for id in folders]))

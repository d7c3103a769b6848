"""The searches that Alfresco answers from its database: exact terms joined by AND. There is no index."""

import re

from ..core import access
from ..core.errors import Refusal
from ..core.repository import Repository
from ..core.state import LIVE, Node
from . import render
from .call import Call, Json, listed
from .routing import route

_TERM = r'(TYPE|ASPECT|=[\w-]+:[\w-]+):(?:"((?:[^"\\]|\\.)*)"|([^\s"]+))'


def _matches(repo: Repository, node: Node, field: str, wanted: str) -> bool:
    if field[0] != "=":
        return repo.is_a(node, repo.dictionary.short(wanted))
    value = node.props.get(field[1:])
    return wanted in (value if isinstance(value, tuple) else value.values() if isinstance(value, dict) else [value])


@route("POST /search-api/search", reads=True)
def search(call: Call) -> Json:
    repo, body = call.repo, call.body("query", query=dict, paging=dict, include=list, fields=list)
    query, paging = body["query"].get("query", "").strip(), body.get("paging", {})
    if not re.fullmatch(rf"{_TERM}(\s+AND\s+{_TERM})*", query):
        raise Refusal(500, "This query needs a search index, and there is none")
    terms = [(field, re.sub(r"\\(.)", r"\1", quoted or bare)) for field, quoted, bare in re.findall(_TERM, query)]
    found = [
        node
        for node in repo.state.nodes.values()
        if node.store == LIVE
        and all(_matches(repo, node, *term) for term in terms)
        and access.may(repo, node, "ReadProperties")
    ]
    call.include = body.get("include", [])
    skip, limit = paging.get("skipCount", 0), paging.get("maxItems", 100)
    return listed(
        [render.entry(call, node, full=False) for node in found[skip : skip + limit]], len(found), skip, limit
    )

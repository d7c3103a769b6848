"""The tracking API, which Solr uses to follow a repository. It is a table of present state, not a log."""

import bisect
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from ..core import access
from ..core.blobs import Blob
from ..core.errors import Refusal
from ..core.model_xml import write_model
from ..core.state import Batch, Feed, Node
from ..wire import JSON, Response, text_response
from .call import Call, Json
from .metadata import Describer
from .routing import Handler, route

_NO_LIMIT = 2**31 - 1
_FOREVER = 2**63
_MAX_CHANGE_SETS = 512


def tracked(method: str, name: str) -> Callable[[Handler], Handler]:
    return route(f"{method} /service/api/solr/{name}", access="tracker")


def _number(given: dict[str, Any], key: str, default: int | None = None) -> int:
    try:
        return int(given[key] if default is None else given.get(key, default))
    except (KeyError, TypeError, ValueError) as error:
        raise Refusal(500, f"{key} is missing or not a number") from error


def _body(call: Call) -> Json:
    try:
        body = call.json()
    except Refusal as error:
        raise Refusal(500, str(error)) from error
    if not isinstance(body, dict) or None in body.values():
        raise Refusal(500, "The body must be a JSON object without nulls")
    return body


def _ids(body: Json, key: str) -> list[int]:
    return [_number({key: item}, key) for item in body.get(key, ())]


def _visible(call: Call, feed: Feed, number: int) -> Batch | None:
    batch = feed.batches.get(number)
    return batch if batch and batch.visible_from <= call.repo.work.now else None


def _since(call: Call, feed: Feed, start: int) -> Iterator[Batch]:
    for position in range(bisect.bisect_left(feed.order, (start, 0)), len(feed.order)):
        if batch := _visible(call, feed, feed.order[position][1]):
            yield batch


def _latest(call: Call, feed: Feed) -> Batch:
    return next(filter(None, (_visible(call, feed, number) for _, number in reversed(feed.order))), Batch(0))


def _window(call: Call, feed: Feed, keys: str, count: Callable[[Batch], int]) -> list[Batch]:
    """The batches that still hold rows, between the bounds that `keys` name. Upper bounds are exclusive."""
    bounds = zip(keys.split(), (0, _FOREVER, 0, _FOREVER), strict=True)
    start, end, first, last = (_number(call.query, key, default) for key, default in bounds)
    limit = _number(call.query, "maxResults", 1024)
    if not 0 < limit < _NO_LIMIT:
        raise Refusal(500, "Maximum results must be a reasonable number.")
    found: list[Batch] = []
    for batch in _since(call, feed, start):
        if batch.time >= end or len(found) == limit or call.faults.tracking == "off":
            break
        if first <= batch.id < last and count(batch):
            found.append(batch)
    return found


@tracked("GET", "transactions")
def transactions(call: Call) -> Json:
    feed = call.repo.state.transactions
    keys = "fromCommitTime toCommitTime minTxnId maxTxnId"
    found = [
        {"id": batch.id, "commitTimeMs": batch.time, "updates": len(batch.updates), "deletes": len(batch.deletes)}
        for batch in _window(call, feed, keys, lambda batch: len(batch.updates) + len(batch.deletes))
    ]
    latest = _latest(call, feed)
    return {"transactions": found, "maxTxnCommitTime": latest.time, "maxTxnId": latest.id}


@tracked("GET", "nextTransaction")
def next_transaction(call: Call) -> Json:
    later = _since(call, call.repo.state.transactions, _number(call.query, "fromCommitTime") + 1)
    return {"nextTransactionCommitTimeMs": next((batch.time for batch in later), -1)}


def _row_filter(call: Call, body: Json) -> Callable[[Node], bool]:
    dictionary = call.repo.dictionary
    keys = ("includeNodeTypes", "excludeNodeTypes", "includeAspects", "excludeAspects")
    only_types, no_types, only_aspects, no_aspects = named = [set(map(dictionary.short, body.get(k, ()))) for k in keys]
    if any(names and names.isdisjoint(dictionary.classes) for names in named):
        raise Refusal(500, "None of the names in a filter was ever stored")
    protocol, identifier = body.get("storeProtocol", ""), body.get("storeIdentifier", "")

    def passes(node: Node) -> bool:
        return (
            (not protocol or node.store.startswith(protocol + "://"))
            and (not identifier or node.store.endswith("://" + identifier))
            and (not only_types or node.type in only_types)
            and node.type not in no_types
            and not (only_aspects and only_aspects.isdisjoint(node.aspects))
            and no_aspects.isdisjoint(node.aspects)
        )

    return passes


@tracked("POST", "nodes")
def nodes(call: Call) -> Json:
    state, body = call.repo.state, _body(call)
    feed = state.transactions
    if body.get("txnIds") == []:
        raise Refusal(500, "An empty list of transactions makes invalid SQL")
    numbers = _ids(body, "txnIds") or range(
        max(0, _number(body, "fromTxnId", 0)), min(feed.last_id, _number(body, "toTxnId", _FOREVER)) + 1
    )
    batches = filter(None, (_visible(call, feed, number) for number in dict.fromkeys(numbers)))
    first, last = _number(body, "fromNodeId", 0), _number(body, "toNodeId", _FOREVER)
    dbids = sorted(dbid for batch in batches for dbid in batch.updates | batch.deletes if first <= dbid <= last)
    limit, rows = _number(body, "maxResults", 0), list[Json]()
    for node in filter(_row_filter(call, body), (state.rows[dbid] for dbid in dbids)):
        if 0 < limit == len(rows) or call.faults.tracking == "off":
            break
        row = {"id": node.former_dbid or node.dbid, "nodeRef": node.ref, "txnId": node.txn, "tenant": ""}
        rows.append(row | {"status": "d" if node.former_dbid else "u"} | ({"aclId": node.acl} if node.acl else {}))
    return {"nodes": rows}


@tracked("POST", "metadata")
def metadata(call: Call) -> Response:
    rows, body = call.repo.state.rows, _body(call)
    limit = _number(body, "maxResults", 0)
    if "nodeIds" in body:
        dbids = _ids(body, "nodeIds")[: limit or None]
    else:
        last = min(call.repo.state.last_dbid, _number(body, "toNodeId", _FOREVER))
        dbids = list(range(_number(body, "fromNodeId", 0), last + 1)[:limit])
    found = [] if call.faults.tracking == "off" else [rows[dbid] for dbid in dbids if dbid in rows]
    if any(node.id in call.faults.broken_nodes for node in found):
        raise Refusal(500, "A node of the batch cannot be read")
    describer = Describer(call.repo, lambda part: bool(body.get("include" + part, True)))
    return text_response(200, '{"nodes":[' + ",".join(map(describer.describe, found)) + "]}", JSON)


def _acls_in_use(call: Call, batch: Batch) -> list[int]:
    return [acl for acl in batch.updates if call.repo.state.acls[acl].users]


@tracked("GET", "aclchangesets")
def change_sets(call: Call) -> Json:
    feed = call.repo.state.change_sets
    found = [
        {"id": batch.id, "commitTimeMs": batch.time, "aclCount": len(_acls_in_use(call, batch))}
        for batch in _window(call, feed, "fromTime toTime fromId toId", lambda batch: len(_acls_in_use(call, batch)))
    ]
    latest = _latest(call, feed)
    return {"aclChangeSets": found, "maxChangeSetCommitTime": latest.time, "maxChangeSetId": latest.id}


def _required_ids(call: Call, key: str) -> list[int]:
    if numbers := _ids(_body(call), key):
        return numbers
    raise Refusal(400, f"Parameter '{key}' must hold from 1 or more IDs.")


@tracked("POST", "acls")
def acls(call: Call) -> Json:
    state, numbers = call.repo.state, _required_ids(call, "aclChangeSetIds")
    if len(numbers) > _MAX_CHANGE_SETS:
        raise Refusal(500, f"Cannot have more than {_MAX_CHANGE_SETS} aclChangeSetIds")
    batches = filter(None, (_visible(call, state.change_sets, number) for number in dict.fromkeys(numbers)))
    first, limit = _number(call.query, "fromId", 0), _number(call.query, "maxResults", 1024)
    page = sorted(acl for batch in batches for acl in _acls_in_use(call, batch) if acl >= first)[: limit or None]
    found: dict[int, int] = {}
    for acl in (state.acls[number] for number in page if call.faults.tracking != "off"):
        found |= dict.fromkeys(filter(None, (acl.id, acl.shared)), acl.change_set)
    return {"acls": [{"id": acl, "aclChangeSetId": number} for acl, number in sorted(found.items())]}


@tracked("POST", "aclsReaders")
def acl_readers(call: Call) -> Json:
    state, read, found = call.repo.state, access.PERMISSIONS["Read"], []
    for number in _required_ids(call, "aclIds"):
        if number not in state.acls:
            raise Refusal(500, f"There is no ACL {number}")
        bits = access.effective(state, number).items()
        found.append(
            {
                "aclId": number,
                "aclChangeSetId": state.acls[number].change_set,
                "tenantDomain": "",
                "readers": [name for name, (granted, _) in bits if granted & read == read],
                "denied": [name for name, (_, denied) in bits if denied & read],
            }
        )
    return {"aclsReaders": [] if call.faults.tracking == "off" else found}


@tracked("GET", "textContent")
def text_content(call: Call) -> Response:
    """There is no transform engine, so even plain text has no text."""
    node = call.repo.state.rows.get(_number(call.query, "nodeId"))
    return Response(204, headers={"X-Alfresco-transformStatus": "noTransform"} if node and node.content else {})


def _model_files(call: Call) -> dict[str, bytes]:
    dictionary = call.repo.dictionary
    return {dictionary.long(name): write_model(model, dictionary) for name, model in dictionary.models.items()}


@tracked("POST", "modelsdiff")
def models_diff(call: Call) -> Json:
    held = {item["name"]: item["checksum"] for item in call.body("models", models=list)["models"]}
    present = {name: zlib.crc32(xml) for name, xml in _model_files(call).items()}
    diffs = []
    for name in held | present:
        old, new = (held.get(name), present[name]) if name in present else (None, None)
        if new is None or old != new:
            kind = "REMOVED" if new is None else "CHANGED" if name in held else "NEW"
            diffs.append({"name": name, "type": kind, "oldChecksum": old, "newChecksum": new})
    return {"diffs": [] if call.faults.tracking == "off" else diffs}


@tracked("GET", "model")
def model(call: Call) -> Response:
    if "modelQName" not in call.query:
        raise Refusal(400, "URL parameter 'modelQName' not provided.")
    dictionary = call.repo.dictionary
    found = dictionary.models.get(dictionary.short(call.query["modelQName"]))
    if found is None or call.faults.tracking == "off":
        raise Refusal(500, f"Could not find the model {call.query['modelQName']}")
    xml = write_model(found, dictionary)
    return Response(200, Blob.of(xml), {"Content-Type": "text/xml", "XAlfresco-modelChecksum": str(zlib.crc32(xml))})

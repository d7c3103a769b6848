"""Locking and unlocking."""

from ..core import access, locks
from ..core.errors import Refusal
from . import render
from .call import Call, Json
from .routing import route

_TYPES = {"ALLOW_OWNER_CHANGES": "WRITE_LOCK", "FULL": "READ_ONLY_LOCK"}
_MAX_EPHEMERAL_S = 48 * 3600


@route("POST /nodes/{id}/lock")
def lock(call: Call, node_id: str) -> Json:
    repo, node, body = call.repo, call.node(node_id), call.body(type=str, lifetime=str, timeToExpire=int)
    kind, lifetime = body.get("type", "ALLOW_OWNER_CHANGES"), body.get("lifetime", "PERSISTENT")
    seconds = body.get("timeToExpire", 0)
    if kind not in _TYPES or lifetime not in ("PERSISTENT", "EPHEMERAL"):
        raise Refusal(400, f"Invalid lock type or lifetime: {kind}, {lifetime}")
    if not repo.is_a(node, "cm:content"):
        raise Refusal(400, f"Node of type cm:content or a subtype is expected: {node.id}")
    if lifetime == "EPHEMERAL" and seconds > _MAX_EPHEMERAL_S:
        raise Refusal(400, f"Attempt to create ephemeral lock for {seconds} seconds - exceeds maximum allowed time")
    access.require(repo, node, "Write")
    locks.lock(repo, node, _TYPES[kind], lifetime, seconds)
    return {"entry": render.entry(call, node)}


@route("POST /nodes/{id}/unlock")
def unlock(call: Call, node_id: str) -> Json:
    node = call.node(node_id)
    locks.unlock(call.repo, node)
    return {"entry": render.entry(call, node)}

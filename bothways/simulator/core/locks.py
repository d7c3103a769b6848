"""Locks. A persistent one is properties of the node; an ephemeral one lives in memory and makes no transaction."""

from typing import Any

from . import access, edits
from .errors import Refusal
from .repository import Repository
from .state import LIVE, SYSTEM, Node


def _in_force(repo: Repository, lock: dict[str, Any]) -> bool:
    expiry = lock.get("cm:expiryDate")
    return bool(lock.get("cm:lockOwner")) and (expiry is None or expiry > repo.work.now)


def ephemeral(repo: Repository, node: Node) -> dict[str, Any] | None:
    """Unlike a stored lock, one in memory leaves no trace when it expires."""
    lock = repo.memory_locks.get(node.id) if node.store == LIVE else None
    return lock if lock and _in_force(repo, lock) else None


def current(repo: Repository, node: Node) -> dict[str, Any] | None:
    """The properties of the lock in force, if there is one."""
    lock = ephemeral(repo, node) or node.props
    return lock if _in_force(repo, lock) else None


def check(repo: Repository, node: Node) -> None:
    """Refuse a write that a lock forbids. Being an administrator is no help."""
    lock, user = current(repo, node), repo.work.user
    if lock and user != SYSTEM and (lock["cm:lockOwner"] != user or lock.get("cm:lockType") != "WRITE_LOCK"):
        raise Refusal(409, f"Cannot perform operation since the node (id:{node.id}) is locked.")


def require_writable(repo: Repository, node: Node, permission: str = "WriteProperties") -> None:
    access.require(repo, node, permission)
    check(repo, node)


def lock(repo: Repository, node: Node, kind: str, lifetime: str = "PERSISTENT", seconds: int = 0) -> None:
    held = current(repo, node)
    if held and held["cm:lockOwner"] != repo.work.user:
        raise Refusal(422, f"The node (id: {node.id}) could not be locked since it is already locked by another user.")
    values = {
        "cm:lockOwner": repo.work.user,
        "cm:lockType": kind,
        "cm:lockLifetime": lifetime,
        "cm:expiryDate": repo.work.now + seconds * 1000 if seconds > 0 else None,
    }
    if lifetime == "EPHEMERAL":
        repo.put(repo.memory_locks, node.id, values)
    else:
        edits.set_properties(repo, node, values, audit=False)


def unlock(repo: Repository, node: Node) -> None:
    held = current(repo, node)
    if not (held and held["cm:lockOwner"] == repo.work.user):
        access.require(repo, node, "Unlock")
    if not held:
        raise Refusal(422, f"Can't unlock node {node.id} because it isn't locked")
    if "cm:checkedOut" in node.aspects:
        raise Refusal(422, f"The node {node.id} cannot be unlocked while it is checked out")
    if ephemeral(repo, node):  # it hides a stored lock, which then shows again
        repo.pop(repo.memory_locks, node.id)
    else:
        edits.strip_aspect(repo, node, "cm:lockable")

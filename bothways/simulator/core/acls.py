"""Keeping ACLs, their inheritance and their change sets right as nodes change and move."""

from collections.abc import Iterable

from .repository import Repository
from .state import Acl, Entry, Node


def own_acl(repo: Repository, node: Node) -> Acl | None:
    acl = repo.state.acls.get(node.acl)
    return acl if acl and acl.shared else None


def settings(repo: Repository, node: Node) -> tuple[tuple[Entry, ...], bool]:
    """A node's local entries, and whether it inherits."""
    acl = own_acl(repo, node)
    return (acl.entries, acl.inherits) if acl else ((), True)


def for_children(repo: Repository, parent: Node) -> int:
    acl = own_acl(repo, parent)
    return acl.shared if acl else parent.acl


def assign(repo: Repository, node: Node, acl_id: int) -> None:
    for changed, step in ((node.acl, -1), (acl_id, 1)):
        if acl := repo.state.acls.get(changed):
            repo.set(acl, "users", acl.users + step)
    repo.set(node, "acl", acl_id)


def set_permissions(repo: Repository, node: Node, entries: Iterable[Entry], inherits: bool) -> None:
    entries = tuple(dict.fromkeys(entries))
    before, inherited = settings(repo, node)
    if set(entries) == set(before) and inherits == inherited:
        return
    if acl := own_acl(repo, node):
        edit(repo, acl, entries, inherits)
        return
    shared = _define(repo, node, node.acl, entries, inherits)
    repo.modify(node)
    for child in repo.children(node):
        inherit(repo, child, shared)


def edit(repo: Repository, acl: Acl, entries: tuple[Entry, ...], inherits: bool) -> None:
    """No node is touched: only the change set tells of it."""
    repo.set(acl, "entries", entries)
    repo.set(acl, "inherits", inherits)
    _announce(repo, acl)


def inherit(repo: Repository, top: Node, shared: int, *, renew: bool = False) -> None:
    """Hang a subtree under another shared ACL. With `renew`, its defining ACLs are replaced by copies."""
    waiting = [(top, shared)]
    for node, above in waiting:
        acl = own_acl(repo, node)
        if acl is None:
            assign(repo, node, above)
            repo.touch(node)
        elif renew:
            discard(repo, node)
            above = _define(repo, node, above, acl.entries, acl.inherits)
        else:
            _hang(repo, acl, above)
            if acl.inherits:
                _announce(repo, acl)
            continue
        waiting += [(child, above) for child in repo.children(node)]


def discard(repo: Repository, node: Node) -> None:
    """A node lets go of its ACL, which is deleted if it was its own."""
    acl = own_acl(repo, node)
    assign(repo, node, 0)
    if acl:
        for gone in (repo.state.acls[acl.shared], acl):
            _hang(repo, gone, 0)
            _leave_change_set(repo, gone)
            repo.pop(repo.state.acls, gone.id)


def _define(repo: Repository, node: Node, above: int, entries: tuple[Entry, ...], inherits: bool) -> int:
    state = repo.state
    state.last_acl += 2
    shared = Acl(state.last_acl, 0)
    defining = Acl(shared.id - 1, 0, entries, inherits, shared.id)
    for acl, parent in ((defining, above), (shared, defining.id)):
        repo.put(state.acls, acl.id, acl)
        _hang(repo, acl, parent)
    assign(repo, node, defining.id)
    _announce(repo, defining)
    return shared.id


def _hang(repo: Repository, acl: Acl, parent: int) -> None:
    acls = repo.state.acls
    if acl.parent in acls:
        repo.pop(acls[acl.parent].heirs, acl.id)
    if parent in acls:
        repo.put(acls[parent].heirs, acl.id, None)
    repo.set(acl, "parent", parent)


def _announce(repo: Repository, top: Acl) -> None:
    """Put an ACL, and all that inherit from it, in this transaction's change set."""
    batch = repo.work.change_set = repo.work.change_set or repo.open_batch(repo.state.change_sets)
    changed = [top]
    for acl in changed:
        _leave_change_set(repo, acl)
        repo.set(acl, "change_set", batch.id)
        batch.updates[acl.id] = None
        changed += [repo.state.acls[heir] for heir in acl.heirs if repo.state.acls[heir].inherits]


def _leave_change_set(repo: Repository, acl: Acl) -> None:
    if batch := repo.state.change_sets.batches.get(acl.change_set):
        repo.pop(batch.updates, acl.id)

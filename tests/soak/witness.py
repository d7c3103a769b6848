"""A user who notes, through the REST API alone, which bytes they saved and which they gave up."""

import re
import time
from collections import Counter
from contextlib import nullcontext

from tests.simulation.desk import API, Desk, Refused
from tests.simulation.users import User

_NODE = re.compile(r"[0-9a-f]{8}-[0-9a-f-]{27}")
# These take several requests, and a node has the wrong mark in between.
_REMARKING = ("copy", "revert")
_RETURNING = ("restore", "move_in")
_NEED_NEWS = (*_REMARKING, "delete", "tidy_and_share", "swap_names")
# Seconds in which a save may go to the trashcan with its folder, which the sync had found unchanged and cannot lock.
WINDOW = 5


class Witness:
    """`send` goes straight to the server. `proxy` carries the sync's requests to the same one."""

    def __init__(self, send, proxy, name, password, root, outside):
        self._send, self._proxy = send, proxy
        self._desk = Desk(send, name, password)
        self.saved = {}  # by bytes: when, and below which folders
        self.given_up = set()
        self.returns = Counter()  # by mark
        self._originals = {}  # by working copy
        self._listings = {}  # they are most of the cost, so like any user this one may act on an outdated screen
        self.user = User(Desk(self._watched, name, password), root, outside)

    def act(self, name, seed, focus):
        if name in _NEED_NEWS:
            self._listings.clear()
        with self._proxy.held() if name in _REMARKING + _RETURNING else nullcontext():
            before = self.marks() if name in _RETURNING else None
            outcome = self.user.act(name, seed, focus)
            if before is not None:
                self.returns += self.marks() - before
        return outcome

    def marks(self, folder=None):
        return Counter(item.mark for item in self._desk.below(folder or self.user.root.id))

    def contents(self, id):
        """The bytes of every file at or below a node, and of their versions."""
        try:
            node = self._desk.call("GET", f"/nodes/{id}")
        except Refused:
            return set()
        files = [item.id for item in self._desk.below(id) if not item.folder] if node["isFolder"] else [id]
        paths = [f"/nodes/{file}" for file in files]
        paths += [
            f"{path}/versions/{each['id']}" for path in paths for each in self._desk.call("GET", f"{path}/versions")
        ]
        answers = (self._send("GET", f"{API}{path}/content?alf_ticket={self._desk.ticket}", {}, b"") for path in paths)
        return {content for status, content in answers if status == 200 and content}

    def owed(self):
        deletes = [(when, path) for when, method, path in self._proxy.writes if method == "DELETE"]
        return {
            content
            for content, (saved, above) in self.saved.items()
            if not any(0 < when - saved < WINDOW and path.endswith(above) for when, path in deletes)
        }

    def _watched(self, method, url, headers, body):
        if method == "GET":
            answer = self._listings.get(url) or self._send(method, url, headers, body)
            return self._listings.setdefault(url, answer) if "/children?" in url else answer
        path = url.partition("?")[0]
        if path.endswith(("/children", "/move", "/copy", "/restore")) or method == "DELETE":
            self._listings.clear()
        id = (_NODE.findall(path) or [None])[0]
        replaces = path.endswith(("/content", "/revert")) or "/checkin/" in path or b"aspectNames" in body
        if not (replaces or (method == "DELETE" and path.endswith(id))):
            if b'name="filedata"' in body or "/checkout/" in path:
                return self._creating(method, url, headers, body, id)
            return self._send(method, url, headers, body)
        id = self._originals.get(id, id)  # a draft is not saved until it is checked in
        with self._proxy.held():
            before = self.contents(id)
            answer = self._send(method, url, headers, body)
            self._note(id, before, self.contents(id))
        return answer

    def _creating(self, method, url, headers, body, id):
        with self._proxy.held():
            status, answer = self._send(method, url, headers, body)
            if status == 201:
                made = re.search(rf'"id":\s*"({_NODE.pattern})"', answer.decode())[1]
                self._note(made, set(), self.contents(made))
            elif status == 200:
                self._originals |= {draft: id for draft in _NODE.findall(answer.decode()) if draft != id}
        return status, answer

    def _note(self, id, before, after):
        self.given_up |= before - after
        for content in after - before:
            above = self._desk.call("GET", f"/nodes/{id}?include=path")["path"]["elements"]
            self.saved[content] = time.monotonic(), tuple(folder["id"] for folder in above)

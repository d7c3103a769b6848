"""A person's connection to an Alfresco, real or simulated, and the people whom the simulation needs."""

import json
from typing import NamedTuple

API = "/alfresco/api/-default-/public/alfresco/versions/1"
TICKETS = "/alfresco/api/-default-/public/authentication/versions/1/tickets"
MARK = "cm:summary"
# By side. They are administrators, but not the sync account, which its own guard would not stop.
EDITORS = ("bw-ann", "bw-ben")
READERS = ("bw-carl", "bw-dora")
GROUP = "GROUP_bw-staff"  # has the first reader


class Refused(Exception):
    pass


class Item(NamedTuple):
    id: str
    name: str
    folder: bool
    mark: str
    parent: str


class Desk:
    """One person at one repository. `send(method, url, headers, body)` gives the status and the body."""

    def __init__(self, send, user, password):
        self.send, self.user, self.ticket = send, user, ""
        self.ticket = self.call("POST", TICKETS, {"userId": user, "password": password})["id"]

    def call(self, method, path, body=None, kind="application/octet-stream"):
        if isinstance(body, dict):
            body, kind = json.dumps(body).encode(), "application/json"
        url = path if path.startswith("/alfresco") else API + path
        if self.ticket:
            url += f"{'&' if '?' in url else '?'}alf_ticket={self.ticket}"
        status, content = self.send(method, url, {"content-type": kind, "accept-language": "en"}, body or b"")
        if status >= 300:
            raise Refused(status)
        answer = json.loads(content) if content else {}
        return (
            [item["entry"] for item in answer["list"]["entries"]] if "list" in answer else answer.get("entry", answer)
        )

    def below(self, folder):
        """Everything under a folder, parents first."""
        items = []
        for entry in self.call(
            "GET", f"/nodes/{folder}/children?include=properties,aspectNames&where=(isPrimary=true)"
        ):
            if "cm:workingcopy" not in entry.get("aspectNames", ()):
                mark = entry.get("properties", {}).get(MARK, "")
                items.append(Item(entry["id"], entry["name"], entry["isFolder"], mark, folder))
                items += self.below(entry["id"]) if entry["isFolder"] else []
        return items


def over_http(client):
    """The `send` for an `httpx.Client` whose base URL is the server's."""

    def send(method, url, headers, body):
        response = client.request(method, url, headers=headers, content=body)
        return response.status_code, response.content

    return send


def enrol(admin, password):
    """Create the people and the group, unless they exist."""
    calls = [
        ("/people", {"id": name, "firstName": name, "email": "nobody@example.org", "password": password})
        for name in (*EDITORS, *READERS)
    ]
    calls.append(("/groups", {"id": GROUP, "displayName": GROUP}))
    members = [(GROUP, READERS[0]), *(("GROUP_ALFRESCO_ADMINISTRATORS", name) for name in EDITORS)]
    calls += [(f"/groups/{group}/members", {"id": name, "memberType": "PERSON"}) for group, name in members]
    for path, body in calls:
        try:
            admin.call("POST", path, body)
        except Refused as refusal:
            if refusal.args != (409,):
                raise

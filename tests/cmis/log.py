"""A stand-in for a change log, as InMemory's is a dummy: it notes the writes that pass, and answers from those."""

from urllib.parse import parse_qsl

import httpx

KINDS = {"createFolder": "created", "createDocument": "created", "applyACL": "security", "delete": "deleted"}


class Logging(httpx.AsyncHTTPTransport):
    """A token is an event's number. With `ahead`, that of a full page names the next event, as Alfresco's does."""

    def __init__(self):
        super().__init__()
        self.events, self.oldest, self.ahead = [], 0, False
        # Called with each write's action before it is sent, and after.
        self.before = self.after = lambda action: None

    def note(self, id, kind="updated"):
        info = {"changeType": kind, "changeTime": len(self.events)}
        self.events.append({"succinctProperties": {"cmis:objectId": id}, "changeEventInfo": info})

    def _page(self, params):
        start = max(self.oldest, int(params.get("changeLogToken", 0)))
        events = self.events[start : start + int(params["maxItems"])]
        token = min(start + len(events) - 1 + self.ahead, len(self.events) - 1)
        return {"objects": events, "hasMoreItems": False, "changeLogToken": str(token) if events else "null"}

    async def handle_async_request(self, request):
        params = request.url.params
        if params.get("cmisselector") == "contentChanges":
            return httpx.Response(200, json=self._page(params))
        sent = await request.aread()
        if request.method == "POST":
            upload = "createDocument" if b"createDocument" in sent[:400] else "setContent"
            self.before(action := upload if sent.startswith(b"--") else dict(parse_qsl(sent.decode()))["cmisaction"])
        answer = await super().handle_async_request(request)
        await answer.aread()
        if request.method == "POST" and answer.is_success:
            made = answer.json()["succinctProperties"]["cmis:objectId"] if action.startswith("create") else None
            self.note(made or params["objectId"], KINDS.get(action, "updated"))
            self.after(action)
        elif not params and answer.is_success:
            latest = {"latestChangeLogToken": str(len(self.events) - 1) if self.events else None}
            return httpx.Response(200, json={id: info | latest for id, info in answer.json().items()})
        return httpx.Response(answer.status_code, content=answer.content)

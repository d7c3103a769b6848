"""Stand-ins for Koha and Symphony. They hold a field as [tag, indicators, [[code, text], ...]]."""

import json
import re

import httpx


class StandIn:
    def __init__(self, clock):
        self.clock, self.records, self.tokens = clock, {}, set()
        self.writes, self.logins, self.made = [], 0, 0
        # What to do to the next writes: "answer" and "request" lose that.
        self.lose, self.down, self.refuse = [], False, False

    def __call__(self, request):
        if self.down:
            raise httpx.ConnectError("refused")
        if request.method == "HEAD":
            return httpx.Response(404)
        if request.url.path.endswith(("/oauth/token", "/staff/login")):
            assert b"pass-word" in request.content
            self.logins += 1
            self.tokens.add(token := f"token-{self.logins}")
            return httpx.Response(200, json={self.token_field: token})
        if self.token_of(request) not in self.tokens:
            return self.error(401, "sessionTimedOut")
        writing = request.method != "GET"
        lost = self.lose.pop(0) if writing and self.lose else None
        if writing and self.refuse:
            return self.error(400, "Invalid record")
        if writing and lost != "request":
            self.writes.append(request.method)
        response = lost != "request" and self.answer(request, request.url.path.removeprefix(self.base))
        if lost:
            raise httpx.ReadError("reset")
        return response

    def add(self, fields):
        self.made += 1
        self.records[key := str(self.made)] = {"fields": fields, "at": self.clock(), "shadowed": False}
        return key

    def texts(self, tag, key="1"):
        return [subfields[0][1] for each, _, subfields in self.records[key]["fields"] if each == tag]


class KohaStandIn(StandIn):
    base, token_field = "/api/v1/biblios", "access_token"

    def token_of(self, request):
        return request.headers.get("authorization", "").removeprefix("Bearer ")

    def error(self, status, text):
        return httpx.Response(status, json={"error": text})

    def hidden(self, key="1"):
        return any(tag == "942" and ["n", "1"] in subfields for tag, _, subfields in self.records[key]["fields"])

    def _shown(self, key):
        fields = [*self.records[key]["fields"], ["999", "  ", [["c", key]]]]
        shown = [
            {tag: {"ind1": inds[0], "ind2": inds[1], "subfields": [{c: t} for c, t in subs]} if inds else subs[0][1]}
            for tag, inds, subs in fields
        ]
        return {"leader": "00000nam a22000007u 4500", "fields": shown}

    def _taken(self, request):
        assert request.headers["content-type"] == "application/marc-in-json"
        return [
            [tag, "", [["_", value]]]
            if isinstance(value, str)
            else [tag, value["ind1"] + value["ind2"], [[*pair] for each in value["subfields"] for pair in each.items()]]
            for field in json.loads(request.content)["fields"]
            for tag, value in field.items()
            if tag != "999"
        ]

    def answer(self, request, path):
        key, query = path.strip("/"), request.url.params
        if key and key not in self.records:
            return self.error(404, "Bibliographic record not found")
        if request.method == "GET":
            assert request.headers["accept"] == "application/marc-in-json"
            if key:
                return httpx.Response(200, json=self._shown(key))
            like = re.escape(json.loads(query["q"])["title"]["-like"]).replace("_", ".").replace("%", ".*")
            keys = [each for each in self.records if re.fullmatch(like, self.texts("245", each)[0])]
            start = (int(query["_page"]) - 1) * int(query["_per_page"])
            return httpx.Response(200, json=[self._shown(each) for each in keys[start:][: int(query["_per_page"])]])
        if request.method == "DELETE":
            del self.records[key]
            return httpx.Response(204)
        fields = self._taken(request)
        if request.method == "PUT":
            self.records[key]["fields"] = fields
            return httpx.Response(200, json={"id": int(key)})
        title = [subfields[0][1] for tag, _, subfields in fields if tag == "245"]
        like = [each for each in self.records if self.texts("245", each) == title]
        if like and "x-confirm-not-duplicate" not in request.headers:
            return self.error(400, f"Duplicate biblio {like[0]}")
        return httpx.Response(200, json={"id": int(self.add(fields))})


class SymphonyStandIn(StandIn):
    base, token_field, in_use = "/catalog/bib", "sessionToken", False
    INDEXING_SECONDS = 40

    def token_of(self, request):
        assert request.headers["x-sirs-clientid"] == "site-client" and request.headers["sd-originating-app-id"]
        return request.headers.get("x-sirs-sessiontoken")

    def error(self, status, code):
        return httpx.Response(status, json={"messageList": [{"code": code, "message": code}]})

    def hidden(self, key="1"):
        return self.records[key]["shadowed"]

    def answer(self, request, path):
        if path == "/search":
            words = re.fullmatch(r'GENERAL:"(.*)"', request.url.params["q"])[1]
            indexed = [key for key, each in self.records.items() if self.clock() - each["at"] > self.INDEXING_SECONDS]
            hits = [{"key": key} for key in indexed if words in re.sub(r"\W", " ", " ".join(self.texts("035", key)))]
            return httpx.Response(200, json={"totalResults": len(hits), "result": hits})
        assert request.headers["accept"] == "application/vnd.sirsidynix.roa.resource.v2+json"
        if (key := path.removeprefix("/key/")) and key not in self.records:
            return self.error(404, "recordNotFound")
        if request.method == "GET":
            fields = [
                {"tag": tag, "subfields": [{"code": c, "data": t} for c, t in subs]} | ({"inds": inds} if inds else {})
                for tag, inds, subs in self.records[key]["fields"]
            ]
            bib = {"leader": "00000nam a22000007u 4500", "fields": fields}
            return httpx.Response(200, json={"@key": key, "shadowed": self.hidden(key), "bib": bib})
        if self.in_use:
            return self.error(400, "hatErrorResponse.116")
        if request.method == "DELETE":
            del self.records[key]
            return httpx.Response(204)
        body = json.loads(request.content)
        fields = [
            [each["tag"], each.get("inds", ""), [[s["code"], s["data"]] for s in each["subfields"]]]
            for each in body["bib"]["fields"]
        ]
        self.records[key := key or self.add(fields)] |= {"fields": fields, "shadowed": body["shadowed"]}
        return httpx.Response(200, json={"@key": key})

"""One repository as its users see it: simulated, or real. Paths start at the folder under test."""

import json

import httpx

API = "/alfresco/api/-default-/public/alfresco/versions/1"
TICKETS = "/alfresco/api/-default-/public/authentication/versions/1/tickets"
SHARE = "/alfresco/service/slingshot/doclib/action/{}/node/workspace/SpacesStore/{}"
# The server's bookkeeping, and ours.
_LOCAL = ("bw:", "cm:lock", "cm:expiryDate", "cm:owner", "cm:ownable", "cm:version", "cm:autoVersion")
_LOCAL += ("cm:initialVersion", "cm:copiedfrom", "cm:lastThumbnail", "cm:thumbnail", "rn:", "cm:taggable")
_LOCAL += ("cm:categories", "cm:generalclassifiable", "fm:", "rule:", "cm:tagscope", "cm:checkedOut")


class Repository:
    def __init__(self, name, url, top, simulator=None, user="admin", password="admin"):
        self.name, self.url, self.top, self.simulator = name, url, top, simulator
        self.login = {"user": user, "password": password}
        self._http = None
        self._seen = set()

    @property
    def faults(self):
        return self.simulator.faults

    def send(self, method, path, **options):
        if self._http is None:
            transport = self.simulator and self.simulator.sync_transport()
            self._http = httpx.Client(base_url=self.url, transport=transport, timeout=60, trust_env=False)
            answer = self._http.post(TICKETS, json={"userId": self.login["user"], "password": self.login["password"]})
            self._http.params, self._http.headers = (
                {"alf_ticket": answer.json()["entry"]["id"]},
                {"Accept-Language": "en"},
            )
        response = self._http.request(method, path if path.startswith("/alfresco") else API + path, **options)
        if response.status_code == 401:
            self.close()
            return self.send(method, path, **options)
        return response

    def call(self, method, path, **options):
        response = self.send(method, path, **options)
        assert response.is_success, response.text
        body = response.json() if response.content else {}
        return [item["entry"] for item in body["list"]["entries"]] if "list" in body else body.get("entry", body)

    def close(self):
        if self._http:
            self._http.close()
        self._http = None

    def as_user(self, name, administrator=False):
        """The same repository through another account, which is made if need be."""
        person = {"id": name, "firstName": name, "email": "nobody@example.org", "password": "test-password"}
        assert self.send("POST", "/people", json=person).status_code in (201, 409)
        if administrator:
            self.send(
                "POST", "/groups/GROUP_ALFRESCO_ADMINISTRATORS/members", json={"id": name, "memberType": "PERSON"}
            )
        return Repository(self.name, self.url, self.top, self.simulator, name, "test-password")

    # Reading

    def _full(self, path):
        """A path that starts with "../" lies beside the folder under test, outside the route."""
        return f"{self.top}-outside/{path[3:]}" if path.startswith("../") else f"{self.top}/{path}"

    def node(self, path=""):
        params = {"relativePath": self._full(path), "include": "permissions,isLocked"}
        response = self.send("GET", "/nodes/-root-", params=params)
        return None if response.status_code == 404 else response.raise_for_status().json()["entry"]

    def id(self, path=""):
        return self.node(path)["id"]

    def read(self, path, label=None):
        version = f"/versions/{label}" if label else ""
        return self.send("GET", f"/nodes/{self.id(path)}{version}/content").raise_for_status().content

    def get(self, path, name):
        return self.node(path).get("properties", {}).get(name if ":" in name else f"cm:{name}")

    def labels(self, path):
        return [version["id"] for version in self.call("GET", f"/nodes/{self.id(path)}/versions")][::-1]

    def history(self, path):
        return [self.read(path, label) for label in self.labels(path)]

    def trashcan(self):
        """Names, of what was deleted after being listed here. A real server's trashcan holds more."""
        trashed = self.call("GET", "/deleted-nodes", params={"maxItems": 200})
        return sorted(entry["name"] for entry in trashed if entry["id"] in self._seen)

    def entries(self, folder=None, prefix=""):
        params = {"include": "properties,aspectNames,permissions", "where": "(isPrimary=true)", "maxItems": 100_000}
        for entry in self.call("GET", f"/nodes/{folder or self.id()}/children", params=params):
            if "cm:workingcopy" not in entry["aspectNames"]:
                self._seen.add(entry["id"])
                yield prefix + entry["name"], entry
                if entry["isFolder"]:
                    yield from self.entries(entry["id"], f"{prefix}{entry['name']}/")

    def paths(self):
        return sorted(path for path, _ in self.entries())

    def files(self):
        return {path: self._bytes(entry) for path, entry in self.entries() if entry["isFile"]}

    def _bytes(self, entry):
        size = entry.get("content", {}).get("sizeInBytes")
        return self.send("GET", f"/nodes/{entry['id']}/content").content if size else b""

    def snapshot(self):
        """All that should be equal on two sides, apart from what names other nodes."""
        return {
            path: {
                "type": entry["nodeType"],
                "aspects": sorted(name for name in entry["aspectNames"] if not name.startswith(_LOCAL)),
                "properties": {k: v for k, v in entry.get("properties", {}).items() if not k.startswith(_LOCAL)},
                "label": entry.get("properties", {}).get("cm:versionLabel"),
                "inherits": entry["permissions"]["isInheritanceEnabled"],
                "entries": sorted(
                    json.dumps(each, sort_keys=True) for each in entry["permissions"].get("locallySet", ())
                ),
                "content": self._bytes(entry),
            }
            for path, entry in self.entries()
        }

    # Writing

    def folder(self, path="", **fields):
        above, _, name = self._full(path).rstrip("/").rpartition("/")
        body = {"name": name, "nodeType": "cm:folder", "relativePath": above} | fields
        return self.call("POST", "/nodes/-root-/children", json=body)["id"]

    def file(self, path, content=b"text", versioned=False, **fields):
        above, _, name = self._full(path).rpartition("/")
        data = {"name": name, "relativePath": above, "versioningEnabled": str(versioned).lower()} | fields
        return self.call("POST", "/nodes/-root-/children", data=data, files={"filedata": ("f", content)})["id"]

    def write(self, path, content, **params):
        self.call("PUT", f"/nodes/{self.id(path)}/content", content=content, params=params)

    def update(self, path, **body):
        self.call("PUT", f"/nodes/{self.id(path)}", json=body)

    def set(self, path, **properties):
        self.update(path, properties={f"cm:{name}": value for name, value in properties.items()})

    def permit(self, path, *entries, inherit=True):
        """Each entry is "authority permission", with " DENIED" after it for a deny."""
        names = ("authorityId", "name", "accessStatus")
        local = [dict(zip(names, [*entry.split(), "ALLOWED"], strict=False)) for entry in entries]
        self.update(path, permissions={"isInheritanceEnabled": inherit, "locallySet": local})

    def move(self, path, to):
        above, _, name = to.rpartition("/")
        parent = self.id("../" if above == ".." else above)
        self.call("POST", f"/nodes/{self.id(path)}/move", json={"targetParentId": parent, "name": name})

    def delete(self, path, permanent=False):
        id = self.id(path)
        self.call("DELETE", f"/nodes/{id}", params={"permanent": permanent})
        return id

    def restore(self, id):
        self.call("POST", f"/deleted-nodes/{id}/restore")

    def lock(self, path):
        self.call("POST", f"/nodes/{self.id(path)}/lock", json={})

    def unlock(self, path):
        self.call("POST", f"/nodes/{self.id(path)}/unlock")

    def share_action(self, action, id):
        """As Share does it: "checkout", "checkin" or "cancel-checkout". Gives the resulting node's id."""
        result = self.call("POST", SHARE.format(action, id), json={})["results"][0]
        return result["nodeRef"].rpartition("/")[2]

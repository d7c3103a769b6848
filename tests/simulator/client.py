"""A small user of the simulator, and a clock that moves only when told."""

import io
import zipfile

import httpx

V1 = "/alfresco/api/-default-/public/alfresco/versions/1"
PRIVATE = "/alfresco/api/-default-/private/alfresco/versions/1"
TICKETS = "/alfresco/api/-default-/public/authentication/versions/1/tickets"
SERVICE = "/alfresco/service"
FEED = SERVICE + "/api/solr"
SECRET = {"X-Alfresco-Search-Secret": "secret"}
ADMIN = ("admin", "admin")
STORE = "workspace://SpacesStore/"
CM = "{http://www.alfresco.org/model/content/1.0}"


class Clock:
    def __init__(self):
        self.now = 1_800_000_000.0

    def __call__(self):
        return self.now


class User:
    def __init__(self, sim, auth=ADMIN):
        self.sim = sim
        self.http = httpx.Client(transport=sim.sync_transport(), base_url="http://sim", auth=auth, headers=SECRET)

    def send(self, method, path, **options):
        return self.http.request(method, path if path.startswith("/alfresco") else V1 + path, **options)

    def status(self, method, path, **options):
        return self.send(method, path, **options).status_code

    def ok(self, method, path, **options):
        response = self.send(method, path, **options)
        assert response.is_success, response.text
        body = response.json() if response.content else {}
        return [item["entry"] for item in body["list"]["entries"]] if "list" in body else body.get("entry", body)

    def folder(self, name, parent="-shared-", **fields):
        return self.ok("POST", f"/nodes/{parent}/children", json={"name": name, "nodeType": "cm:folder"} | fields)["id"]

    def file(self, name, parent="-shared-", content=b"text", **fields):
        return self.ok("POST", f"/nodes/{parent}/children", files={"filedata": (name, content)}, data=fields)["id"]

    def node(self, node, include=""):
        return self.ok("GET", f"/nodes/{node}", params={"include": include})

    def edit(self, node, **properties):
        return self.ok("PUT", f"/nodes/{node}", json={"properties": {f"cm:{k}": v for k, v in properties.items()}})

    def names(self, folder):
        return [entry["name"] for entry in self.ok("GET", f"/nodes/{folder}/children")]

    def labels(self, node):
        return [entry["id"] for entry in self.ok("GET", f"/nodes/{node}/versions")]

    def person(self, name):
        self.ok("POST", "/people", json={"id": name, "firstName": name, "email": "a@example.org", "password": "pw"})
        return User(self.sim, (name, "pw"))

    def rows(self, store="workspace"):
        """The feed's rows by node id."""
        body = {"storeProtocol": store, "storeIdentifier": "SpacesStore"}
        return {row["nodeRef"].rpartition("/")[2]: row for row in self.ok("POST", FEED + "/nodes", json=body)["nodes"]}

    def metadata(self, node, **flags):
        return self.ok("POST", FEED + "/metadata", json={"nodeIds": [self.rows()[node]["id"]]} | flags)["nodes"][0]


def permissions(*entries, inherit=False):
    keys = ("authorityId", "name", "accessStatus")
    return {"isInheritanceEnabled": inherit, "locallySet": [dict(zip(keys, entry, strict=False)) for entry in entries]}


def package(nodes, content=b"abc"):
    data = io.BytesIO()
    spaces = f'xmlns:view="http://www.alfresco.org/view/repository/1.0" xmlns:cm="{CM[1:-1]}"'
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("index.xml", f"<view:view {spaces}>{nodes}</view:view>")
        archive.writestr("files/0", content)
    return data.getvalue()


def packaged_file(name, properties="", aspects=""):
    content = "<cm:content>contentUrl=files/0|mimetype=text/html|size=3|encoding=UTF-8|locale=en_</cm:content>"
    return (
        f'<cm:content view:childName="cm:{name}"><view:aspects>{aspects}</view:aspects>'
        f"<view:properties>{content}{properties}</view:properties></cm:content>"
    )


def import_action(staged, destination):
    parameters = {"destination": STORE + destination}
    return {"actionDefinitionName": "import", "actionedUponNode": STORE + staged, "parameterValues": parameters}

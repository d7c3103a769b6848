"""A real OpenCMIS InMemory server for tests, from Maven artifacts, and what its users do to it."""

import uuid
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.jcr.java import JETTY, JavaServer
from tests.maven import jars

VERSION = "1.1.0"
GROUP = "org.apache.chemistry.opencmis"
PROPERTIES = f"""class={GROUP}.inmemory.server.InMemoryServiceFactoryImpl
InMemoryServer.RepositoryId=A1
InMemoryServer.Class={GROUP}.inmemory.storedobj.impl.StoreManagerImpl
InMemoryServer.TypesCreatorClass={GROUP}.inmemory.types.DefaultTypeSystemCreator
"""


def in_memory(folder):
    artifact = f"{GROUP}:chemistry-opencmis-server-inmemory:{VERSION}:classes"
    libraries = jars(f"opencmis-{VERSION}", artifact, *JETTY, without=("org.apache.logging.log4j", "org.apache.cxf"))
    server = JavaServer(folder, Path(__file__).with_name("Server.java"), libraries, "/browser")
    (folder / "repository.properties").write_text(PROPERTIES)
    return server


class Clerk:
    """Paths are below a new folder of its own, `top`."""

    def __init__(self, url, user="Admin", password="admin", inside=""):
        self.url, self.login = url, {"user": user, "password": password}
        self.client = httpx.Client(auth=(user, password), trust_env=False, timeout=120)
        [info] = self.client.get(url).json().values()
        self.root, self.top = info["rootFolderUrl"], f"{inside}/bothways-test-{uuid.uuid4().hex[:12]}"
        self.folder("")

    def address(self, path):
        return self.root + quote(f"{self.top}/{path}".rstrip("/"))

    def get(self, path, selector="object", **options):
        return self.client.get(self.address(path), params={"cmisselector": selector, "succinct": "true"}, **options)

    def properties(self, path):
        return self.get(path).raise_for_status().json()["succinctProperties"]

    def post(self, address, action, properties=None, data=None, **fields):
        fields |= {"cmisaction": action, "_charset_": "UTF-8"}
        for number, (name, value) in enumerate((properties or {}).items()):
            fields[f"propertyId[{number}]"] = name
            values = {f"[{n}]": each for n, each in enumerate(value)} if isinstance(value, list) else {"": value}
            fields |= {f"propertyValue[{number}]{index}": each for index, each in values.items()}
        files = None if data is None else {"content": ("content", data, "text/plain")}
        answer = self.client.post(address, data=fields, files=files)
        assert answer.is_success, answer.text

    def _create(self, path, action, properties, data=None):
        above, _, name = f"{self.top}/{path}".rstrip("/").rpartition("/")
        self.post(self.root + quote(above), action, {"cmis:name": name} | properties, data)

    def folder(self, path):
        self._create(path, "createFolder", {"cmis:objectTypeId": "cmis:folder"})

    def file(self, path, data=b"text", properties=None):
        self._create(path, "createDocument", {"cmis:objectTypeId": "cmis:document"} | (properties or {}), data)

    def write(self, path, data):
        self.post(self.address(path), "setContent", data=data, overwriteFlag="true")

    def set(self, path, properties):
        self.post(self.address(path), "update", properties)

    def move(self, path, to):
        source, target = (self.properties(each)["cmis:objectId"] for each in (path.rpartition("/")[0], to))
        self.post(self.address(path), "move", sourceFolderId=source, targetFolderId=target)

    def delete(self, path):
        self.post(self.address(path), "deleteTree" if "cmis:path" in self.properties(path) else "delete")

    def restrict(self, path, reader):
        fields = {"removeACEPrincipal[0]": "anyone", "removeACEPermission[0][0]": "cmis:all"}
        fields |= {"addACEPrincipal[0]": reader, "addACEPermission[0][0]": "cmis:read"}
        self.post(self.address(path), "applyACL", ACLPropagation="objectonly", **fields)

    def files(self, path=""):
        """By path, the bytes of each document, and None for each folder."""
        found = {}
        for each in self.get(path, "children").raise_for_status().json()["objects"]:
            properties = each["object"]["succinctProperties"]
            below = f"{path}/{properties['cmis:name']}".lstrip("/")
            if properties["cmis:baseTypeId"] == "cmis:folder":
                found |= {below: None} | self.files(below)
            else:
                found[below] = self.get(below, "content").content if properties["cmis:contentStreamLength"] else b""
        return found

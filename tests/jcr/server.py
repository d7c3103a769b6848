"""A real Apache Jackrabbit for tests, from Maven artifacts, and what its users do to it."""

import json
import uuid
from pathlib import Path
from urllib.parse import quote

import httpx

from tests.jcr.java import JETTY, JavaServer
from tests.maven import jars

VERSION = "2.22.3"
ARTIFACTS = [f"org.apache.jackrabbit:jackrabbit-{part}:{VERSION}" for part in ("core", "jcr-server")]
CORE = "org.apache.jackrabbit.core"
STORE = f'<PersistenceManager class="{CORE}.persistence.bundle.BundleFsPersistenceManager"/>'
JOURNAL = f"""<Cluster id="one"><Journal class="{CORE}.journal.FileJournal">
<param name="directory" value="${{rep.home}}/journal"/><param name="revision" value="${{rep.home}}/revision"/>
</Journal></Cluster>"""


def _disk(path):
    return f'<FileSystem class="{CORE}.fs.local.LocalFileSystem"><param name="path" value="{path}"/></FileSystem>'


def _configuration(journal):
    return f"""<Repository>{_disk("${rep.home}/repository")}
<DataStore class="{CORE}.data.FileDataStore"/>
<Security appName="Jackrabbit">
  <SecurityManager class="{CORE}.DefaultSecurityManager" workspaceName="security"/>
  <AccessManager class="{CORE}.security.DefaultAccessManager"/>
  <LoginModule class="{CORE}.security.authentication.DefaultLoginModule">
    <param name="anonymousId" value="anonymous"/><param name="adminId" value="admin"/>
  </LoginModule>
</Security>
<Workspaces rootPath="${{rep.home}}/workspaces" defaultWorkspace="default"/>
<Workspace name="${{wsp.name}}">{_disk("${wsp.home}")}{STORE}
  <SearchIndex class="{CORE}.query.lucene.SearchIndex"><param name="path" value="${{wsp.home}}/index"/></SearchIndex>
  <Import><ProtectedItemImporter class="{CORE}.xml.AccessControlImporter"/></Import>
</Workspace>
<Versioning rootPath="${{rep.home}}/version">{_disk("${rep.home}/version")}{STORE}</Versioning>
{JOURNAL if journal else ""}</Repository>"""


def jackrabbit(folder, journal=True, quick=True):
    libraries = jars(f"jackrabbit-{VERSION}", *ARTIFACTS, "javax.jcr:jcr:2.0", *JETTY)
    source = Path(__file__).with_name("Server.java")
    server = JavaServer(folder, source, libraries, "/server", "/default/jcr:root/.0.json", quick)
    (folder / "repository.xml").write_text(_configuration(journal))
    return server


def login(user):
    return {"user": user, "password": "admin" if user == "admin" else f"{user}é"}


class Author:
    """Paths are below a new node of its own, `top`."""

    def __init__(self, url):
        self.url, self.top = url, f"/t{uuid.uuid4().hex[:8]}"
        self.client = httpx.Client(auth=("admin", "admin"), headers={"Referer": url}, trust_env=False, timeout=120)
        self.add("")

    def at(self, path):
        return f"{self.top}/{path}".rstrip("/")

    def save(self, *lines, parts=()):
        diff = (":diff", (None, "\n".join(lines).encode(), "text/plain; charset=UTF-8"))
        answer = self.client.post(f"{self.url}/default/jcr:root", files=[*parts, diff])
        assert answer.is_success, answer.text

    def add(self, path, type="nt:unstructured", **members):
        self.save(f"+{self.at(path)} : {json.dumps({'jcr:primaryType': type} | members, ensure_ascii=False)}")

    def set(self, path, value):
        self.save(f"^{self.at(path)} : {json.dumps(value)}")

    def typed(self, path, kind, *values, several=False):
        parts = [(self.at(path), (None, value.encode(), f"jcr-value/{kind}; charset=UTF-8")) for value in values]
        self.save(f"^{self.at(path)} : {'[]' * several}", parts=parts)

    def binary(self, path, data, *first):
        self.save(*first, f"^{self.at(path)} : ", parts=[(self.at(path), ("data", data, "jcr-value/binary"))])

    def file(self, path, data=b"text", mime="text/plain"):
        resource = {"jcr:primaryType": "nt:resource", "jcr:mimeType": mime}
        node = json.dumps({"jcr:primaryType": "nt:file", "jcr:content": resource})
        self.binary(f"{path}/jcr:content/jcr:data", data, f"+{self.at(path)} : {node}")

    def write(self, path, data):
        self.binary(f"{path}/jcr:content/jcr:data", data)

    def move(self, path, to):
        self.save(f">{self.at(path)} : {self.at(to)}")

    def remove(self, path):
        self.save(f"-{self.at(path)} : ")

    def permit(self, path, *entries):
        """Each is "+name" or "-name", for reading, or that and further members of the entry."""
        if "rep:policy" in (node := self.get(path).json()):
            self.remove(f"{path}/rep:policy".lstrip("/"))
        mixins = {*node.get("jcr:mixinTypes", ()), "rep:AccessControllable"}
        self.typed(f"{path}/jcr:mixinTypes".lstrip("/"), "name", *mixins, several=True)
        listed = {}
        for number, entry in enumerate(entries):
            text, more = (entry, {}) if isinstance(entry, str) else entry
            kind = "rep:GrantACE" if text[0] == "+" else "rep:DenyACE"
            members = {"jcr:primaryType": kind, "rep:principalName": text[1:], "rep:privileges": ["jcr:read"]}
            listed[f"entry{number}"] = members | more
        self.add(f"{path}/rep:policy".lstrip("/"), "rep:ACL", **listed)

    def get(self, path, user="admin", depth=0):
        auth = tuple(text.encode("latin-1") for text in login(user).values())
        return self.client.get(f"{self.url}/default/jcr:root{quote(self.at(path))}.{depth}.json", auth=auth)

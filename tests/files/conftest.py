"""A place on each kind of store, its users, and a simulated Alfresco (or the real one named in the environment)."""

import os
import shutil
import uuid
from contextlib import AsyncExitStack

import pytest
import yaml

from bothways.connectors.files import Files
from bothways.simulator import Simulator, serve
from tests.files import servers
from tests.operations.world import World
from tests.sync.repository import Repository

KINDS = ("local", "webdav", "sftp", "s3")
everywhere = pytest.mark.parametrize("place", KINDS, indirect=True)


class Folder:
    """A place as its users see it."""

    def __init__(self, path, settings):
        self.path, self.settings = path, {"settle": 0} | settings
        path.mkdir()

    def save(self, name, data=b"text"):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(data)

    def move(self, name, to):
        os.rename(self.path / name, self.path / to)

    def delete(self, name):
        (shutil.rmtree if (self.path / name).is_dir() else os.remove)(self.path / name)

    def everything(self):
        found = (each for each in self.path.rglob("*") if each.is_file() and not each.is_symlink())
        return {str(each.relative_to(self.path)): each.read_bytes() for each in found}

    def files(self):
        return {name: data for name, data in self.everything().items() if ".bothways" not in name}

    def kept(self, kind):
        return sorted(data for name, data in self.everything().items() if name.startswith(f".bothways/{kind}/"))


class Bucket(Folder):
    def __init__(self, settings):
        self.settings, self.top = settings, settings["url"].removeprefix("s3://")
        self.s3 = servers.s3_client(settings)

    def _keys(self, name=""):
        return [key for key in self.s3.find(f"{self.top}/{name}".rstrip("/")) if not key.endswith("/")]

    def save(self, name, data=b"text"):
        self.s3.pipe_file(f"{self.top}/{name}", data)

    def move(self, name, to):
        for key in self._keys(name):
            self.s3.cp_file(key, key.replace(f"{self.top}/{name}", f"{self.top}/{to}", 1))
        self.delete(name)

    def delete(self, name):
        for key in self._keys(name):
            self.s3.rm_file(key)
        # SeaweedFS, unlike Amazon, keeps an emptied folder for a while.
        folders = [top for top, _, _ in self.s3.walk(f"{self.top}/{name}")]
        for folder in sorted(folders, reverse=True):
            self.s3.call_s3("delete_object", Bucket="files", Key=folder.removeprefix("files/") + "/")

    def everything(self):
        return {key.removeprefix(self.top + "/"): self.s3.cat_file(key) for key in self._keys()}


def _served(kind):
    @pytest.fixture(scope="package", name=kind)
    def fixture(tmp_path_factory):
        folder = tmp_path_factory.mktemp(kind)
        with getattr(servers, kind)(folder) as settings:
            yield folder / "data", settings

    return fixture


_webdav, _sftp, _s3 = map(_served, KINDS[1:])


@pytest.fixture
def place(request, tmp_path):
    if (kind := getattr(request, "param", "local")) == "local":
        return Folder(tmp_path / "files", {"url": str(tmp_path / "files")})
    (data, settings), name = request.getfixturevalue(kind), uuid.uuid4().hex
    settings = settings | {"url": f"{settings['url']}/{name}"}
    return Bucket(settings) if kind == "s3" else Folder(data / name, settings)


@pytest.fixture
async def connect(place, tmp_path):
    made = []

    def connect(written=True, **changes):
        made.append(Files("disk", Files.Settings(**{"rescan": 0} | place.settings | changes)))
        made[-1].attach(tmp_path / "index", written)
        return made[-1]

    yield connect
    for system in made:
        await system.close()


class Install(World):
    """One route between Alfresco, `alf`, and the place."""

    def __init__(self, folder, alf, place):
        self.folder, self.alf, self.place = folder, alf, place
        self.file, self.processes = folder / "bothways.yaml", []
        self.configure()

    def configure(self, way="both", rules=None, **settings):
        secret = os.environ.get("BOTHWAYS_TEST_ALFRESCO_SECRET", "secret")
        systems = {
            "alf": {"type": "alfresco", "url": self.alf.url, "tracking_secret": secret} | self.alf.login,
            "disk": {"type": "files"} | self.place.settings | settings,
        }
        alf = f"alf:{self.alf.top}"
        ends = {
            "both": {"between": [alf, "disk"]},
            "in": {"from": "disk", "to": alf},
            "out": {"from": alf, "to": "disk"},
        }
        route = ends[way] | (rules or {})
        self.file.write_text(yaml.safe_dump({"systems": systems, "routes": {"r": route}}))

    async def agree(self):
        status = await self.sync()
        assert await self.outstanding() == [], status
        assert await self.differences() == {}

    async def outstanding(self):
        async with self.deployed() as (deployment, _):
            flags = [flag async for _, flag in deployment.flags("r/")]
        return [f"{flag.status}: {flag.reason}" for flag in flags if flag.status not in ("idle", "conflict")]


@pytest.fixture
async def install(tmp_path, place):
    top = f"/Shared/bothways-test-{uuid.uuid4().hex[:12]}"
    async with AsyncExitStack() as stack:
        if url := os.environ.get("BOTHWAYS_TEST_ALFRESCO_URL"):
            login = [os.environ[f"BOTHWAYS_TEST_ALFRESCO_{part}"] for part in ("USER", "PASSWORD")]
            alf = Repository("alf", url, top, None, *login)
        else:
            simulator = Simulator()
            alf = Repository("alf", await stack.enter_async_context(serve(simulator)), top, simulator)
        alf.folder()
        install = Install(tmp_path, alf, place)
        yield install
        for process in install.processes:
            if process.returncode is None:
                process.kill()
                await process.wait()
        alf.send("DELETE", f"/nodes/{alf.id()}", params={"permanent": True})
        alf.close()


@pytest.fixture
def alf(install):
    return install.alf

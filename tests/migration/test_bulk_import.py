"""Routes from and to a folder in the importer's layout."""

import shutil
from pathlib import Path

import pytest

from bothways.connectors.alfresco import sidecars
from bothways.connectors.alfresco.sidecars import SUFFIX
from bothways.connectors.bulk_import.disk import Disk, Order, Place
from bothways.errors import Flaky
from bothways.operations.status import Health
from tests.migration.conftest import TARGET, configure, parked, write

TREE = {"type": "bulk-import", "url": "tree"}
MODEL = Path(__file__).parents[1] / "connectors" / "bothways-test-model.xml"


def xml(**entries):
    return sidecars.dump({key.replace("_", ":"): text for key, text in entries.items()})


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and ".bothways" not in path.parts)
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


def contents(folder):
    return {name: data for name, data in files_in(folder).items() if SUFFIX not in name}


def entries(file):
    return sidecars.load(Path(f"{file}{SUFFIX}").read_bytes())[0]


def install_model(site):
    form = {"relativePath": "Data Dictionary/Models", "nodeType": "cm:dictionaryModel", "cm:modelActive": "true"}
    site.ok("POST", "/nodes/-root-/children", data=form, files={"filedata": (MODEL.name, MODEL.read_bytes())})


async def test_a_tree_reaches_alfresco_with_types_versions_and_authors(world):
    install_model(world.london)
    write(
        world.folder / "tree",
        {
            "Plans" + SUFFIX: xml(cm_title="The plans"),
            "Plans/a.txt.v2": "first",
            "Plans/a.txt" + SUFFIX + ".v2": xml(cm_creator="ann", cm_created="2019-05-04T10:15:00+09:30", cm_title="T"),
            "Plans/a.txt" + SUFFIX + ".v7": xml(cm_modifier="bob"),
            "Plans/a.txt.v10": "third",
            "Plans/a.txt": "current",
            "Plans/a.txt" + SUFFIX: xml(
                type="bwt:report",
                aspects="bwt:values, cm:versionable,bwt:bare",
                bwt_text="a, b",
                bwt_texts="a, b",
                bwt_ints="1,2",
                bwt_boolean="false",
                bwt_datetimes="2020-01-01T00:00:00Z,2020-06-01T12:00:00.500+02:00",
                bwt_long="",
            ),
            "old": "old",
            "old.metadata.properties": "cm\\:name=New.txt\nseparator=|\ncm\\:addressees=a,b|c\ncm\\:title=é".encode(
                "latin-1"
            ),
            "alone.v1": "no version",
            ".profile": "hidden",
        },
    )
    configure(world, TREE)
    assert (await world.sync()).health is Health.IN_STEP
    london = world.london
    assert london.tree() == {
        "/Plans": None,
        "/Plans/a.txt": b"current",
        "/New.txt": b"old",
        "/alone.v1": b"no version",
        "/.profile": b"hidden",
    }
    made = london.node(london.id("Plans/a.txt"))
    assert (made["nodeType"], made["createdByUser"]["id"], made["createdAt"][:19]) == (
        "bwt:report",
        "ann",
        "2019-05-04T00:45:00",
    )
    assert made["properties"].items() >= {
        "cm:title": "T",
        "bwt:text": "a, b",
        "bwt:texts": ["a", " b"],
        "bwt:ints": [1, 2],
        "bwt:boolean": False,
        "bwt:datetimes": ["2020-01-01T00:00:00.000+0000", "2020-06-01T10:00:00.500+0000"],
        "cm:versionLabel": "4.0",
    }.items()  # fmt: skip
    versions = [london.send("GET", f"/nodes/{made['id']}/versions/{n}.0/content").content for n in range(1, 5)]
    assert versions == [b"first", b"first", b"third", b"current"]
    assert (london.title("Plans"), london.title("New.txt")) == ("The plans", "é")
    assert london.node(london.id("New.txt"))["properties"]["cm:addressees"] == ["a,b", "c"]
    assert await world.differences() == {}

    write(world.folder / "tree", {"Plans" + SUFFIX: xml(cm_title="Retitled"), "old": "newer"})
    (world.folder / "tree/alone.v1").unlink()
    await world.sync()
    assert (london.title("Plans"), london.at("New.txt").content, london.at("alone.v1")) == ("Retitled", b"newer", None)


async def test_each_bad_entry_is_parked_with_its_cause(world):
    tree = write(
        world.folder / "tree",
        {
            "good": "x",
            "broken": "x",
            "broken" + SUFFIX: "<properties>",
            "orphan" + SUFFIX: xml(),
            "undated": "x",
            "undated" + SUFFIX: xml(cm_created="01/02/2020"),
            "colon": "x",
            "colon.metadata.properties": "cm:title=unescaped",
            "caf\udce9": "x",
            "../secret": "secret",
        },
    )
    (tree / "out").symlink_to(world.folder / "secret")
    (tree / "loop").symlink_to(tree)
    configure(world, TREE)
    await world.sync()
    assert list(world.london.tree()) == ["/good"]
    reasons = "\n".join(await parked(world))
    causes = ["not well-formed", "'orphan', which is not there", "01/02/2020", r"cm\:title", "not UTF-8", "leads out"]
    assert [cause for cause in [*causes, "not a plain file"] if cause not in reasons] == []


async def test_an_unmounted_tree_deletes_nothing(world):
    write(world.folder / "tree", {"a": "a"})
    configure(world, TREE)
    await world.sync()
    (world.folder / "tree").rename(world.folder / "away")
    assert (await world.sync()).health is Health.OFFLINE
    assert list(world.london.tree()) == ["/a"]


@pytest.fixture
def exporting(world):
    login = {"type": "alfresco", "user": "admin", "password": "admin", "tracking_secret": "secret"}
    configure(world, login | {"url": world.london.url}, TREE, **{"from": TARGET.replace("london", "legacy")})
    return world.folder / "tree"


async def test_an_export_follows_its_source_and_loses_nothing(world, exporting):
    london = world.london
    london.save("Plans/a.txt", b"first")
    london.save("Plans/Old/big.bin", b"x" * 3_000_000)
    london.save(".v1.v2", b"odd")
    london.retitle("Plans", "The plans")
    await world.sync()
    odd = sidecars.name_on_disk(".v1.v2")
    assert contents(exporting) == {"Plans/a.txt": b"first", "Plans/Old/big.bin": b"x" * 3_000_000, odd: b"odd"}
    assert (entries(exporting / "Plans")["cm:title"], entries(exporting / odd)["cm:name"]) == ("The plans", ".v1.v2")

    london.ok("PUT", f"/nodes/{london.id('Plans/a.txt')}/content?majorVersion=true", content=b"second")
    london.ok("PUT", f"/nodes/{london.id('Plans/a.txt')}/content?majorVersion=true", content=b"third")
    london.change("Plans", name="Maps")
    london.delete(".v1.v2")
    inode = (exporting / "Plans/Old/big.bin").stat().st_ino
    assert (await world.sync()).health is Health.IN_STEP
    history = sorted((name, data) for name, data in contents(exporting).items() if "a.txt" in name)
    assert [history[0], history[-1][1]] == [("Maps/a.txt", b"third"), b"second"]
    assert sorted(path.name for path in exporting.iterdir()) == [".bothways", "Maps", "Maps" + SUFFIX]
    assert (exporting / "Maps/Old/big.bin").stat().st_ino == inode
    assert {b"first", b"odd"} <= {
        path.read_bytes() for path in exporting.glob(".bothways/trash/**/*") if path.is_file()
    }
    assert await world.differences() == {}

    (exporting / "Maps/a.txt").write_bytes(b"THIRD")
    assert list((await world.differences())["/Maps/a.txt"]) == ["content"]
    shutil.rmtree(exporting)
    await world.sync()
    assert contents(exporting)["Maps/a.txt"] == b"third"


async def test_what_is_restricted_is_not_exported_and_an_earlier_copy_leaves(world, exporting):
    for path in ("open", "secret"):
        world.london.save(path)
    await world.sync()
    world.london.change("secret", permissions={"isInheritanceEnabled": False, "locallySet": []})
    await world.sync()
    assert sorted(files_in(exporting)) == ["open", "open" + SUFFIX]
    assert "export_restricted" in (await parked(world))[0]


async def test_no_row_overwrites_another_or_a_file_that_was_there(world, lite, monkeypatch):
    monkeypatch.setattr("bothways.agents.trouble._FAILURES_BEFORE_PARKING", 2)
    lite.run("CREATE TABLE docs (id int, name text, data BLOB)")
    names = ["same", "same", "Twin", "twin", "theirs", "../up", "out"]
    lite.run(
        "INSERT INTO docs VALUES (:id, :name, :id)", [{"id": str(id), "name": name} for id, name in enumerate(names)]
    )
    tree = write(world.folder / "tree", {"theirs": "theirs", "../victim": "victim"})
    (tree / "out").symlink_to(world.folder / "victim")
    configure(world, lite.system(name="name", blob="data"), TREE, mapping=[{"drop": "id"}])
    await world.sync()
    assert sorted(name.lower() for name in contents(tree)) == ["out", "same", "theirs", "twin"]
    assert ((tree / "theirs").read_text(), (tree / "out").read_text()) == ("theirs", "victim")
    assert len(await parked(world)) == 5


async def test_with_the_tables_lost_nothing_is_doubled_and_a_repair_removes_what_has_gone(world, lite):
    lite.run("CREATE TABLE docs (id int, data BLOB)")
    lite.run("INSERT INTO docs VALUES (1, 'one'), (2, 'two')")
    configure(world, lite.system(blob="data"), TREE, mapping=[{"drop": "id"}])
    await world.sync()
    shutil.rmtree(world.folder / "state")
    lite.run("DELETE FROM docs WHERE id = 2")
    assert (await world.sync()).health is Health.IN_STEP
    await world.cli("verify", "--repair")
    assert contents(world.folder / "tree") == {"1": b"one"}


async def test_an_export_does_not_give_away_the_name_of_a_restricted_folder(world, exporting):
    everyone = {"authorityId": "GROUP_EVERYONE", "name": "Consumer", "accessStatus": "ALLOWED"}
    world.london.save("Layoffs/notice")
    world.london.change("Layoffs/notice", permissions={"isInheritanceEnabled": False, "locallySet": [everyone]})
    await world.sync()
    assert list(contents(exporting)) == ["Layoffs/notice"]
    world.london.change("Layoffs", permissions={"isInheritanceEnabled": False, "locallySet": []})
    await world.sync()
    assert [path.name for path in exporting.iterdir()] == [".bothways"]
    assert any("may read its folders" in reason for reason in await parked(world))


@pytest.mark.parametrize("theirs", ["b", "b.v1"])
def test_a_file_that_appears_during_a_run_is_not_overwritten(tmp_path, theirs):
    disk = Disk(str(tmp_path))
    disk.open()
    disk.carry_out(Order("1", None, Place("a"), (b"metadata",), (b"ours",)))
    write(tmp_path, {theirs: "theirs"})
    with pytest.raises(Flaky, match="is taken"):
        disk.carry_out(Order("2", None, Place("b", 1), (b"metadata",) * 2, (b"ours",) * 2))
    assert (tmp_path / theirs).read_text() == "theirs"

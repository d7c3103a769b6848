"""What the tests of a route's options share."""

from bothways.agents.memberships import follow_memberships
from bothways.operations.verifying import Checked, verify_trees
from bothways.tables.state import Status

MARKER = "bw:selected"
MODEL = """<model name="{p}:model" xmlns="http://www.alfresco.org/model/dictionary/1.0">
  <imports>
    <import uri="http://www.alfresco.org/model/dictionary/1.0" prefix="d"/>
    <import uri="http://www.alfresco.org/model/content/1.0" prefix="cm"/>
  </imports>
  <namespaces><namespace uri="{uri}" prefix="{p}"/></namespaces>
  <types><type name="{p}:report"><parent>cm:content</parent></type></types>
  <aspects><aspect name="{p}:filed"><properties>
    <property name="{p}:code"><type>d:text</type></property>
    <property name="{p}:count"><type>d:int</type></property>
    <property name="{p}:words"><type>d:text</type><multiple>true</multiple></property>
  </properties></aspect>{more}</aspects>
</model>"""


def configure(world, one_way=False, **rules):
    """As an operator does: stop, edit the config, start."""
    world.stop()
    world.rules = rules
    world.routes["r"] = (*world.routes["r"][:2], not one_way)


def differences(world):
    async def verify():
        found = verify_trees(world._launch().contexts["r"].route, Checked(), True)
        return {each.path: each.facets async for each in found}

    return world.do(verify())


def quiet(world, outstanding=0):
    """Run until nothing is left to do. `verify` must then agree, and nothing more be written."""
    if world.real:
        world.run(4)  # on a busy server one read of the feed can outlast the calm that `settle` waits for
    world.settle()
    assert len(world.outstanding()) == outstanding, world.outstanding()
    if not outstanding:
        assert not (found := differences(world)), found
    if not world.real:
        world.do(follow_memberships(world._launch().contexts["r"]))  # they follow on a timer of their own
        before = world.count("writes")
        world.run(8)
        assert [after - was for after, was in zip(world.count("writes"), before, strict=True)] == [0, 0]


def parked(world):
    return " ".join(world.reasons(Status.PARKED))


def aspects(side, path):
    return set(side.node(path)["aspectNames"])


def mark(side, path, on=True):
    side.update(path, aspectNames=sorted(aspects(side, path) - {MARKER} | ({MARKER} if on else set())))


def group(side, name):
    assert side.send("POST", "/groups", json={"id": name, "displayName": name}).status_code in (201, 409)


def person(side, name):
    side.as_user(name).close()


def install(side, uri, prefix, more=""):
    """A model with one type, and one aspect of three properties. A real server keeps it."""
    xml = MODEL.format(uri=f"urn:bothways:test:{uri}", p=prefix, more=more)
    fields = {"relativePath": "Data Dictionary/Models", "nodeType": "cm:dictionaryModel", "cm:modelActive": "true"}
    files = {"filedata": (f"bothways-test-{uri}.xml", xml.encode())}
    assert side.send("POST", "/nodes/-root-/children", data=fields, files=files).status_code in (201, 409)


def entries(side, path):
    access = side.node(path)["permissions"]
    return sorted(f"{each['authorityId']} {each['name']}" for each in access.get("locallySet", ()))

"""Reading many nodes at once, each with what it takes from those above it: its id, and who may read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bothways.connectors.gather import both
from bothways.connectors.jcr.access import Rule, principals, rules_of
from bothways.connectors.jcr.items import ABSENT, CONTENT, POLICY, SYSTEM, Item, join, lineage, parent_of
from bothways.connectors.jcr.people import People
from bothways.connectors.jcr.session import Session

_TYPES = f"{SYSTEM}/jcr:nodeTypes"


@dataclass(slots=True)
class Place:
    path: str
    # Its `jcr:uuid`, or a file's content's. Without one, its parent's id and its name.
    id: str
    item: Item
    # A file's jcr:content. None for any other node.
    resource: Item | None
    # Its own and then the inherited ones. None if the account cannot read them all.
    rules: tuple[Rule, ...] | None
    # Ids and names, from the top down to its parent.
    ancestors: tuple[str, ...]
    names: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def child_names(self) -> list[str]:
        if self.resource is not None:
            return []
        return [name for name in self.item.children if is_content(join(self.path, name))]


def is_content(path: str) -> bool:
    below = f"{path}/"
    return not (below.startswith((f"{SYSTEM}/", "/rep:repoPolicy/")) or f"/{POLICY}/" in below)


class Tree:
    def __init__(self, session: Session, people: People) -> None:
        self._session, self._people = session, people
        self._supertypes: dict[str, frozenset[str]] = {}
        self._administrator: bool | None = None

    async def places(self, paths: Iterable[str], known: Mapping[str, Place] = {}) -> dict[str, Place]:
        """Of these paths and all above them, those that exist. A path inside a file gives the file."""
        wanted = set[str]()
        for path in paths:
            while path not in wanted and path not in known:
                wanted.add(path)
                path = parent_of(path)
        items = await self._session.items(wanted)
        files = {path for path, item in items.items() if item.type != "nt:unstructured" and await self._is_file(item)}
        resources, policies = await both(
            self._session.items(join(path, CONTENT) for path in files),
            self._session.items((join(path, POLICY) for path, item in items.items() if POLICY in item.children), 1),
        )
        # A file's bytes may have a list of their own, which then decides for the whole document.
        policies |= await self._session.items(
            (join(p, POLICY) for p, it in resources.items() if POLICY in it.children), 1
        )
        named = set[str]().union(*map(principals, policies.values()))
        authorities = {name: await self._people.authority(name) for name in named}

        async def own_rules(path: str, item: Item) -> tuple[Rule, ...] | None:
            if policy := policies.get(join(path, POLICY)):
                return rules_of(policy, authorities)
            # To an account that may not read it, a list is simply not there.
            doubtful = path == "/" or "rep:AccessControllable" in item.mixins
            return None if POLICY in item.children or (doubtful and not await self._sees_all()) else ()

        found, hidden = dict(known), {above for path in items for above in lineage(parent_of(path))} - items.keys()
        for path in sorted(wanted, key=len):
            parent = None if path == "/" else found.get(parent_of(path))
            if parent and parent.resource is not None:
                found[path] = parent
            elif path in items or path in hidden:
                item = items.get(path, ABSENT)
                rules = await own_rules(path, item) if path in items else None
                resource = resources.get(join(path, CONTENT), ABSENT) if path in files else None
                if resource is not None and rules is not None:
                    inner = None if resource is ABSENT else await own_rules(join(path, CONTENT), resource)
                    rules = None if inner is None or _widens(inner) else inner + rules
                found[path] = _placed(path, item, resource, rules, parent)
        return found

    async def _sees_all(self) -> bool:
        if self._administrator is None:
            person = await self._people.person(self._session.user)
            self._administrator = bool(person and person.administrator)
        return self._administrator

    async def _is_file(self, item: Item) -> bool:
        return "nt:file" in await self.supertypes(item.type)

    async def supertypes(self, type: str) -> frozenset[str]:
        """With the type itself."""
        if type not in self._supertypes:
            definition = (await self._session.items([join(_TYPES, type)])).get(join(_TYPES, type), ABSENT)
            above = [await self.supertypes(each) for each in definition.properties.get("jcr:supertypes", ())]
            self._supertypes[type] = frozenset({type}).union(*above)
        return self._supertypes[type]


def _widens(rules: tuple[Rule, ...]) -> bool:
    """A grant on the bytes alone does not let anyone read the file's node."""
    return any(rule.allowed for rule in rules)


def _placed(
    path: str, item: Item, resource: Item | None, rules: tuple[Rule, ...] | None, parent: Place | None
) -> Place:
    if parent is None:
        return Place(path, "/", item, None, rules, (), ())
    id = item.uuid or (resource.uuid if resource else None) or join(parent.id, path.rpartition("/")[2])
    rules = None if rules is None or parent.rules is None else rules + parent.rules
    return Place(path, id, item, resource, rules, (*parent.ancestors, parent.id), (*parent.names, parent.name))

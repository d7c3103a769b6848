"""A route's way into a catalogue. No catalogue takes an idempotency key, so each attempt is noted before it is made."""

from dataclasses import asdict, dataclass, replace
from typing import Any, cast

from bothways.connectors.catalogue.base import Catalogue, CatalogueRules, Holding, Refused
from bothways.connectors.catalogue.merging import digest, merge
from bothways.connectors.marc.export import MarcOutlet
from bothways.connectors.marc.records import Marc, check_sizes, size_of
from bothways.connectors.public import check_writable
from bothways.connectors.sink import Gone, Item, Receipt, Reply
from bothways.errors import ConfigError, Locked, Rejected
from bothways.lenses.lens import original
from bothways.mapping.records import as_text
from bothways.nodes import Value
from bothways.routes import Route

_TITLE_KEPT = 100


@dataclass(frozen=True)
class Memo:
    key: str | None = None
    # Digests of the fields that we gave, and of those that a write in doubt added or removed.
    written: tuple[str, ...] = ()
    perhaps: tuple[str, ...] = ()
    # True if it was we who hid the record.
    hidden: bool = False
    # Of a create that may have been carried out: when it was last in flight, and its title.
    tried: float | None = None
    title: str = ""

    @classmethod
    def of(cls, value: Value) -> "Memo":
        return cls(**cast(dict[str, Any], value or {}))


class CatalogueOutlet(MarcOutlet):
    def __init__(self, route: Route, catalogue: Catalogue) -> None:
        super().__init__(route)
        self._catalogue, self._rules = catalogue, cast(CatalogueRules, route.rules)
        if own := sorted(self.maker.tags & {"001", "003", "005"}):
            raise ConfigError(f"the catalogue sets field {own[0]} itself. Remove it from 'marc:'.")
        if self._rules.key_property:
            check_writable(route, "key_property")
        self._key_property = self._rules.key_property or route.ends[0].system.key_property
        if not self._rules.write_back:
            self._key_property = None

    async def write(self, item: Item) -> Receipt:
        async with self._catalogue.turns:
            return await self._write(item)

    async def _write(self, item: Item) -> Receipt:
        record, memo = cast(Marc, item.shape), Memo.of(item.memo)
        title = "".join(record.texts("245", "a"))[:_TITLE_KEPT]
        digests = tuple(map(digest, record.fields))
        holding = await self._find(item.node.id, memo) or await self._recover(item, memo, title)
        if holding:
            await self._update(item, holding, memo, digests)
        key = holding.key if holding else await self._create(item, title, digests)
        name = self._key_property
        return Receipt(asdict(Memo(key, digests)), Reply({name: key}) if name else None)

    async def _find(self, id: str, memo: Memo) -> Holding | None:
        if memo.key:
            holding = await self._catalogue.fetch(memo.key)
            return holding if holding and self._is_still_of(id, holding, memo) else None
        if memo.tried is None:
            return None
        due = not 0 <= self._catalogue.clock() - memo.tried < self._catalogue.settle
        if (holding := await self._search(id, memo.title)) or due:
            return holding
        raise Locked(f"{self._catalogue.name} did not answer a create. Its record may still turn up")

    async def _search(self, id: str, title: str) -> Holding | None:
        async for holding in self._catalogue.candidates(id, title):
            if self._is_of(id, holding):
                return holding
        return None

    def _is_of(self, id: str, holding: Holding) -> bool:
        return self.mark(id).subfields[0][1] in holding.record.texts("035", "a")

    def _is_still_of(self, id: str, holding: Holding, memo: Memo) -> bool:
        """A key can come to mean another record: when it is reused, or the address leads to another catalogue."""
        prefix = self.mark("").subfields[0][1]
        if any(text.startswith(prefix) for text in holding.record.texts("035", "a")):
            return self._is_of(id, holding)
        ours = {*memo.written, *memo.perhaps}  # a cataloguer may have removed the 035
        return any(field.tag == "245" and digest(field) in ours for field in holding.record.fields)

    async def _recover(self, item: Item, memo: Memo, title: str) -> Holding | None:
        """The record of a node that the tables do not lead to. A user's copy of a node has its key, but not its id."""
        if memo.tried is not None:
            return None
        id, claimed = item.node.id, as_text(original(item.node).properties.get(self._key_property or "") or "")
        holding = await self._catalogue.fetch(claimed) if claimed.isascii() and claimed.isdigit() else None
        return holding if holding and self._is_of(id, holding) else await self._search(id, title)

    async def _create(self, item: Item, title: str, digests: tuple[str, ...]) -> str:
        async def note() -> None:
            await item.remember(asdict(Memo(perhaps=digests, tried=self._catalogue.clock(), title=title)))

        await note()
        try:
            return await self._catalogue.create(cast(Marc, item.shape))
        except Refused:
            await item.remember(None)
            raise
        except Exception:
            await note()  # the wait starts when the attempt has ended
            raise

    async def _update(self, item: Item, holding: Holding, memo: Memo, digests: tuple[str, ...]) -> None:
        written, perhaps = set(memo.written), set(memo.perhaps)
        if item.forced:
            written, perhaps = set(), perhaps | written
        merged = merge(holding.record, cast(Marc, item.shape), written, perhaps)
        if not self._is_of(item.node.id, holding._replace(record=merged)):
            merged = merge(merged, Marc("", (self.mark(item.node.id),)), set(), set())
        wanted = Holding(holding.key, merged, holding.hidden and not memo.hidden)
        if wanted == holding:
            return
        try:
            check_sizes([(field.tag, size_of(field)) for field in merged.fields])
        except ValueError as error:
            raise Rejected(f"with the cataloguers' own fields, {error}") from None
        sure = written & set(digests)
        doubtful = tuple(sorted((perhaps | written | set(digests)) - sure))
        await item.remember(asdict(Memo(holding.key, tuple(sorted(sure)), doubtful, memo.hidden)))
        await self._catalogue.save(wanted)

    async def remove(self, gone: Gone) -> Value:
        memo = Memo.of(gone.memo)
        if (holding := await self._find(gone.id, memo)) is None:
            return None
        if self._rules.withdraw == "delete":
            await self._catalogue.delete(holding.key)
            return None
        if not holding.hidden:
            await self._catalogue.save(holding._replace(hidden=True))
        hidden = memo.hidden or not holding.hidden or gone.unsure
        return asdict(replace(memo, key=holding.key, hidden=hidden, tried=None, title=""))

    def refused(self, reason: str) -> Reply | None:
        return Reply(notice=reason) if self._key_property else None

"""One route's lenses.

The mapping and the map of authorities sit on the first system, and the engine works in their results. So when they
change, the first system looks edited, and the second follows it: never the other way round.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import cast

from bothways.connectors.base import Connector, Model
from bothways.connectors.sink import Sink
from bothways.errors import ConfigError, Rejected
from bothways.fingerprints import fingerprint
from bothways.lenses.authorities import Authorities
from bothways.lenses.lens import Lens, Panes, original
from bothways.lenses.models import KINDS, LeaveOut, Prefixes
from bothways.lenses.pane import Pane
from bothways.lenses.reshaping import OneWay, TwoWay, portable, record_of
from bothways.lenses.selection import Selection, reads_marker
from bothways.lenses.settings import SHAPING
from bothways.mapping import NAME, Mapping, Record
from bothways.mapping.records import RESERVED
from bothways.nodes import Node
from bothways.routes import Route

_SAME_ON_BOTH_SIDES = (NAME, "node.mime")


class Lenses:
    """Raises ConfigError for options that this route cannot have."""

    def __init__(self, route: Route, root: Callable[[int], str] = lambda _: "") -> None:
        rules, (first, second) = route.rules, (end.system for end in route.ends)
        self._rules, self._inner, self._root = rules, (first, second), root
        self.both_ways = route.ends[0].writable
        self.mapping = Mapping(rules.mapping, self.both_ways)
        # True if the mapping chooses each document's folder. A sink has no folders, and just takes the path.
        self._paths = any(step.path is not None for step in rules.mapping)
        self.placing = self._paths and not isinstance(second, Sink)
        self.selection = Selection(rules) if rules.select != "all" or rules.include or rules.exclude else None
        # Only where both sides are judged by it. Any other route would select nodes for a third.
        self.carries_marker = self.both_ways and reads_marker(rules)
        # True if a node can be one that does not sync, or that cannot be mapped.
        self.judging = bool(self.selection or rules.mapping)
        self._names = Authorities(rules.authorities, first.name, second.name) if rules.authorities else None
        self._refuse(isinstance(second, Sink))

        # Two systems that show their models may use other prefixes, whatever the options say.
        self._modelled = all(each.__class__.model is not Connector.model for each in self._inner)
        # Rows and sidecars hold text, which must become the dates, numbers and lists that the target's model has.
        self._fitting = first.sparse and not self.both_ways and second.__class__.model is not Connector.model
        self._asks = self._modelled or self._fitting or bool(rules.mapping) or rules.missing == "leave-out"
        self._asks |= bool(self.selection and self.selection.reads_models)
        self._read: tuple[Model | None, Model | None] = (None, None)
        self._tune()
        self.systems = self._wrapped(0), self._wrapped(1)

    def _refuse(self, sink: bool) -> None:
        rules = self._rules
        if self.both_ways and self.mapping.irreversible:
            advice = "Edits travel both ways here, so every step must be reversible; or use 'from:' and 'to:'."
            raise ConfigError(f"{' '.join(self.mapping.irreversible)} {advice}")
        tested = [name for each in (rules.include, rules.exclude) if each for name in (*each.property, *each.range)]
        for name in tested if self.both_ways else ():
            if name.startswith(RESERVED) and name not in _SAME_ON_BOTH_SIDES:
                raise ConfigError(
                    f"{name} may differ between a node and its copy, so only a one-way route can test it."
                )
        if sink and rules.authorities:
            raise ConfigError(f"{self._inner[1].name} keeps no accounts of its own. Remove 'authorities:'.")

    def _wrapped(self, side: int) -> Connector:
        inner = self._inner[side]
        if isinstance(inner, Sink) or not (self._asks or self._panes[side].every):
            return inner
        names = None if side else self._names
        return cast(Connector, Lens(inner, partial(self.panes, side), partial(self._root, side), names))

    async def panes(self, side: int) -> Panes:
        """The same object for as long as the two models are the same."""
        if self._asks:
            first, second = await self._inner[0].model(), await self._inner[1].model()
            if first is not self._read[0] or second is not self._read[1]:
                changed, self._read = (first, second) != self._read, (first, second)
                if changed:
                    self._tune()
        return self._panes[side]

    def _tune(self) -> None:
        rules, (first, second) = self._rules, self._read
        prefixes = Prefixes((first, second), *(each.name for each in self._inner)) if first and second else None
        self.prefixes = prefixes if prefixes and prefixes.shown else None
        self._fingerprint: bytes | None = None
        # Both under the first's prefixes.
        self.models = first, self.prefixes.model(second) if self.prefixes and second else second
        if self.selection:
            self.selection.supers = dict(pair for each in self.models[::-1] if each for pair in each.supers.items())

        here: list[Pane] = [self._names] if self._names else []
        there: list[Pane] = [self.prefixes] if self.prefixes else []
        glancing = tuple(here), tuple(there)
        if rules.mapping and self.both_ways:
            here.append(TwoWay(self.mapping, 0))
            there.append(TwoWay(self.mapping, 1))
        elif rules.mapping or self._fitting:
            here.append(OneWay(self.mapping, partial(self._root, 0), self.models[1], self._paths))
        if rules.missing == "leave-out":
            here += [LeaveOut(self.models[1])] if self.models[1] else []
            there += [LeaveOut(self.in_mapped_names(first))] if first and self.both_ways else []
        self._panes = Panes(tuple(here), glancing[0]), Panes(tuple(there), glancing[1])

    def in_mapped_names(self, model: Model) -> Model:
        """The first system's model, with the names under which its own reach the second."""
        made, types = set[str](), set[str]()
        for step in self.mapping.steps:
            made.update((step.rename or {}).values(), step.split.into if step.split else ())
            made.update([step.join.into] if step.join and step.join.into else ())
            types.update(map(str, step.lookup.table.values()) if step.lookup else ())
        return model._replace(
            properties=model.properties | made, types=model.types | types, aspects=model.aspects | types
        )

    async def fingerprint(self) -> bytes:
        """Of all that decides what ends up on each side. Empty for a route that shows its systems as they are."""
        await self.panes(0)
        if self._fingerprint is None:
            self._fingerprint = self._summed_up()
        return self._fingerprint

    def _summed_up(self) -> bytes:
        rules = self._rules.model_dump_json(include=SHAPING, exclude_defaults=True)
        models = self.models if self._rules.missing == "leave-out" else ()
        names = tuple(tuple(sorted(getattr(each, field))) for each in models if each for field in KINDS.values())
        if rules == "{}" and not self._rules.mapping and not self.prefixes:
            return b""
        prefixes = tuple(sorted(self.prefixes.shown.items())) if self.prefixes else ()
        return fingerprint((rules, self.mapping.fingerprint.hex(), names, prefixes))

    async def terms(self, side: int, node: Node) -> Record:
        """The node as filters see it: in the first system's own names."""
        node = original(node)
        if side == 0:
            return record_of(node, self._root(0))
        node = await self.prefixes.show(node) if self.prefixes else node
        record = record_of(node, self._root(1))
        with suppress(Rejected):  # the node is parked for that, if it is selected as it is
            record = await self.mapping.revert(record)
        return record

    async def hidden(self, node: Node) -> Record:
        """What filters see of a node of the first system, and its copy cannot have."""
        if not node.seen or node.seen.fault:
            return {}
        own, shown = portable(node.seen.original), await self.mapping.revert(portable(node))
        return {name: value for name, value in own.items() if shown.get(name) != value}

"""From a flat record to a MARC record, by rules. What it gives is sound, or it raises ValueError."""

from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from bothways.connectors.marc.records import (
    DATA,
    LONGEST_FIELD,
    SINGLE,
    SINGLE_SUBFIELDS,
    Field,
    Marc,
    check_sizes,
    clean,
    control,
    is_control,
    size_of,
)
from bothways.connectors.marc.settings import STOCK, FieldRule, RecordRules
from bothways.mapping import NAME, Record, Template
from bothways.mapping.records import NOTHING, as_text

Texts = Callable[[Record], list[str]]
# | is "not coded". The date entered, the first six, has no such mark.
UNCODED = "000101" + "|" * 34
_TAKEN = {"all": slice(None), "first": slice(1), "rest": slice(1, None)}


def _texts(text: str, take: slice) -> Texts:
    """A text for each value, with "" for one that is missing. None at all if there is no value."""
    template = Template(text)
    names = template.fields
    if not names:
        fixed = [clean(template({}))]
        return lambda record: fixed

    if text == f"{{{names[0]}}}":
        name = names[0]

        def copied(record: Record) -> list[str]:
            value = record.get(name)
            values = value if isinstance(value, tuple | list) else () if value is None else (value,)
            return ["" if each is None else clean(as_text(each)).strip() for each in values[take]]

        return copied

    def filled(record: Record) -> list[str]:
        values = {name: record.get(name) for name in names}
        if any(value in NOTHING for value in values.values()):
            return []
        several = {name: value for name, value in values.items() if isinstance(value, tuple | list)}
        if len({len(value) for value in several.values()}) > 1:
            raise ValueError(f"{' and '.join(several)} have different numbers of values")
        rows: list[Any] = [dict(zip(several, row, strict=True)) for row in zip(*several.values(), strict=True)] or [{}]
        return ["" if None in row.values() else clean(template(values | row)).strip() for row in rows[take]]

    return filled


class _Maker:
    def __init__(self, rule: FieldRule, room: int) -> None:
        self.rule, self._room, take = rule, room, _TAKEN[rule.take]
        self._tag, self._indicators = rule.tag, "" if is_control(rule.tag) else rule.indicators
        sources = [(DATA, rule.value)] if rule.value else rule.subfields
        self._parts = [(code, _texts(text, take), not Template(text).fields) for code, text in sources]
        self._constant = all(fixed for _, _, fixed in self._parts)
        self._positions = [(at, _texts(text, take)) for at, text in sorted(rule.positions.items())]
        self.make = self._fixed if rule.positions else self._split if rule.split else self._fields

    def _fields(self, record: Record) -> list[Field]:
        tag, indicators = self._tag, self._indicators
        if len(self._parts) == 1 and self.rule.repeat == "field":
            code, texts, _ = self._parts[0]
            return [Field(tag, indicators, ((code, text),)) for text in texts(record) if text]
        found = [(code, values, fixed) for code, texts, fixed in self._parts if (values := texts(record))]
        counts = {len(values) for _, values, _ in found} - {1}
        if self.rule.repeat == "subfield" or not counts:
            if not (self._constant or any(any(values) for _, values, fixed in found if not fixed)):
                return []
            return [Field(tag, indicators, tuple([(code, text) for code, each, _ in found for text in each if text]))]
        if len(counts) > 1:
            raise ValueError("its subfields have different numbers of values, so they cannot be paired")
        rows = [[(code, each[at % len(each)], fixed) for code, each, fixed in found] for at in range(counts.pop())]
        return [
            Field(tag, indicators, tuple([(code, text) for code, text, _ in row if text]))
            for row in rows
            if any(text and not fixed for _, text, fixed in row)
        ]

    def _split(self, record: Record) -> list[Field]:
        return [piece for field in self._fields(record) for piece in _pieces(field, self._room)]

    def _fixed(self, record: Record) -> list[Field]:
        data = UNCODED
        for at, texts in self._positions:
            found = texts(record)
            if len(found) > 1:
                raise ValueError(f"position {at} has several values. Set take: first")
            text = "".join(found).replace("#", " ")
            data = data[:at] + text + data[at + len(text) :]
        return [control(self._tag, data)]


def _pieces(field: Field, room: int) -> Iterator[Field]:
    """Its longest subfield is parted, between words where it can be. The others go with each part."""
    if (size := size_of(field)) <= room:
        yield field
        return
    at = max(range(len(field.subfields)), key=lambda each: len(field.subfields[each][1]))
    code, text = field.subfields[at]
    if (room := room - size + len(text.encode())) < 100:
        raise ValueError("it has several long subfields, so it cannot be split. Give each a field of its own")
    while text:
        part = text[:room].encode()[:room].decode(errors="ignore")
        if part != text and (space := part.rfind(" ")) > len(part) // 2:
            part = part[:space]
        text = text[len(part) :].lstrip()
        yield field._replace(subfields=(*field.subfields[:at], (code, part.rstrip()), *field.subfields[at + 1 :]))


class RecordMaker:
    def __init__(self, rules: RecordRules, marc8: bool = False) -> None:
        self._leader = rules.leader
        # In MARC-8 a character of two bytes can take eight.
        room = LONGEST_FIELD // 5 if marc8 else LONGEST_FIELD
        self._makers = [_Maker(rule, room) for rule in sorted(rules.fields or STOCK, key=lambda rule: rule.tag)]
        self.tags = {maker.rule.tag for maker in self._makers}

    def __call__(self, record: Record, *own: Field) -> Marc:
        """`own` are added as they are. Without a title, a node's name is one."""
        fields, single = list(own), dict[str, str]()
        for maker in self._makers:
            rule = maker.rule
            try:
                if made := maker.make(record):
                    if rule.tag in SINGLE or rule.repeat == "subfield":
                        _check_repeats(made, single)
                    fields += made
                elif rule.required:
                    raise ValueError("it is required, and has no value")
            except ValueError as error:
                raise ValueError(f"field {rule.tag}: {error}") from None
        if "245" not in single:
            if not (name := clean(as_text(record.get(NAME, ""))).strip()):
                raise ValueError("field 245: a record needs a title")
            fields.append(Field("245", "00", (("a", name),)))
        fields.sort(key=itemgetter(0))
        check_sizes([(field[0], size_of(field)) for field in fields])
        return Marc(self._leader, tuple(fields))


def _check_repeats(made: list[Field], single: dict[str, str]) -> None:
    tag, _, subfields = made[0]
    if kind := SINGLE.get(tag):
        if len(made) > 1 or kind in single:
            raise ValueError(f"a record has only one {kind}. Set take: first, and give the rest another tag")
        single[kind] = tag
    if tag == "008" and not (len(data := subfields[0][1]) == 40 and data.isascii() and data[:6].isdigit()):
        raise ValueError(f"it must be 40 characters of ASCII that start with a date as yymmdd, not {data!r}")
    if len(subfields) > 1:
        codes = [code for code, _ in subfields]
        for code in SINGLE_SUBFIELDS.get(tag, ""):
            if codes.count(code) > 1:
                raise ValueError(f"it has only one ${code}. Join the values, or set take: first")

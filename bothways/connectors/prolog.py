"""A check on XML from elsewhere, before it is parsed."""

from contextlib import suppress
from xml.parsers import expat


class _Passed(Exception):
    pass


def refuse_declarations(xml: bytes | str) -> None:
    """Raises ValueError. With its own entities or default attributes, a small text can stand for gigabytes."""

    def doctype(name: str, system: str | None, public: str | None, declares: bool) -> None:
        if declares:
            raise ValueError("this XML declares entities or attributes in its DOCTYPE. Send it without those")

    def element(*_: object) -> None:
        raise _Passed

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler, parser.StartElementHandler = doctype, element
    try:
        with suppress(_Passed):
            parser.Parse(xml, True)
    except (expat.ExpatError, LookupError) as error:
        raise ValueError(f"this is not XML: {error}") from None

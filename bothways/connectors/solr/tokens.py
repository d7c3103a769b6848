"""Authorities as index terms. The index and the security filter both get them from here.

Each carries its source's name, as two systems' "ann" need not be one person. Percent-encoding leaves no comma, brace or
space for a query parser to act on, and no name can equal one of the terms that start with "@".
"""

from functools import lru_cache
from urllib.parse import quote, unquote

from bothways.nodes import Readers

PUBLIC = "@public"
OWNER, ADMINISTRATORS = "@owner", "@administrators"


@lru_cache(100_000)
def token(source: str, authority: str) -> str:
    return f"{source}:{quote(authority, safe='', errors='surrogatepass')}"


def role(source: str, name: str) -> str:
    return f"{source}:{name}"


def reader_fields(source: str, readers: Readers) -> dict[str, list[str]]:
    """Owners and administrators are listed too, so that they find nothing whose permissions are not indexed yet."""
    implied = [role(source, OWNER), role(source, ADMINISTRATORS), *[PUBLIC] * readers.public]
    allowed, denied = (sorted(token(source, name) for name in names) for names in readers)
    return {"readers": [*implied, *allowed], "denied": denied}


def readers_in(source: str, document: dict[str, list[str]]) -> Readers | None:
    """The reverse of `reader_fields`. None if that did not make these."""
    allowed, denied = (
        frozenset(unquote(term.partition(":")[2], errors="surrogatepass") for term in terms if "@" not in term)
        for terms in (document.get("readers", ()), document.get("denied", ()))
    )
    made = reader_fields(source, Readers(allowed, denied))
    return Readers(allowed, denied) if all({*made[name]} == {*document.get(name, ())} for name in made) else None

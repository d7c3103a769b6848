"""The marks that Bothways leaves on nodes, and the content model that defines them.

Each value of `bw:stamps` is one route's stamp, as JSON. Users' copies inherit it, so it says which node it is `on`:
by id, or on a node made from a package, whose id we cannot choose, by creation time. A node made through REST has
neither known beforehand, and its stamp holds as long as the server does not mark it as a copy.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from pydantic import BaseModel, ValidationError

from bothways.connectors.alfresco.dictionary import Dictionary, Models
from bothways.connectors.alfresco.session import Refusal, Session, node_path
from bothways.errors import ConfigError
from bothways.nodes import Audit, Lock, Stamp

URI = "urn:bothways:model:1.0"
ASPECT, STAMPS, MIRROR = "bw:stamped", "bw:stamps", "bw:mirror"
NOTICE_ASPECT, NOTICE = "bw:noticed", "bw:notice"
MODELS_FOLDER, MODEL_FILE = "Data Dictionary/Models", "bothways-model.xml"
BY_HAND = f"have an administrator add {MODEL_FILE} to {MODELS_FOLDER} and set it active"
# A mirror is known by its exact expiry, so one that should have none gets this one, in the year 8921.
NEVER = 219_376_543_210_987


class Mark(BaseModel, frozen=True):
    route: str
    origin: str | None
    audit: Audit
    on: str | int | None
    # The server's `position` when the node was created, which tells it from an earlier copy of the same original.
    born: int = 0


def read_marks(raw: Any, id: str, created: int, copied: bool) -> dict[str, Mark]:
    """The node's own marks, by route. Any editor can write to the property, so what does not parse is ignored."""
    marks = {}
    for text in raw if isinstance(raw, list) else ():
        try:
            mark = Mark.model_validate_json((text or "").replace("\t", ","))
        except ValidationError:
            continue
        if mark.on in (id, created) or (mark.on is None and not copied):
            marks[mark.route] = mark
    return marks


def write_marks(stamps: Mapping[str, Stamp], on: str | int | None, born: Mapping[str, int]) -> tuple[str, ...]:
    return tuple(
        Mark(route=route, origin=stamp.origin, audit=stamp.audit, on=on, born=born.get(route, 0)).model_dump_json()
        for route, stamp in sorted(stamps.items())
    )


def without_commas(mark: str) -> str:
    """For the bulk importer, which parts values at every comma. Our JSON has no tabs of its own."""
    return mark.replace(",", "\t")


def write_mirror(lock: Lock) -> str:
    return json.dumps([lock.holder, lock.expires or NEVER]) + (lock.mirror or "")


def read_lock(holder: str, expires: int | None, mirror: str | None) -> Lock:
    """A stored lock. It is a mirror only if `bw:mirror` names this very holder and millisecond."""
    lock = Lock(holder, None if expires == NEVER else expires)
    if expires and mirror and mirror.startswith(prefix := write_mirror(lock)):
        return lock._replace(mirror=mirror.removeprefix(prefix) or None)
    return lock


def installed(system: str, models: Models) -> bool:
    if models.uris.get("bw", URI) != URI:
        raise ConfigError(f"{system}: the prefix bw is taken by the model {models.uris['bw']}, and Bothways needs it")
    return ASPECT in models.aspects


async def install(session: Session, dictionary: Dictionary) -> Models:
    """Upload the model unless it is there. One fixed file name lets the server settle a race."""
    if installed(session.name, models := await dictionary.reload()):
        return models
    folder = await session.find(node_path("-root-"), relativePath=MODELS_FOLDER)
    if folder is None:
        raise ConfigError(f"{session.name}: the models folder cannot be found; {BY_HAND}")
    model = (files("bothways") / "config" / "model" / MODEL_FILE).read_bytes()
    fields = {"name": MODEL_FILE, "nodeType": "cm:dictionaryModel", "cm:modelActive": "true"}
    try:
        await session.call("POST", node_path(folder["id"], "children"), data=fields, files={"filedata": model})
    except Refusal as refusal:
        if refusal.status != 409:
            raise ConfigError(f"{refusal}; {BY_HAND}") from refusal
    if not installed(session.name, models := await dictionary.reload()):
        raise ConfigError(f"{session.name}: {MODELS_FOLDER}/{MODEL_FILE} is not active; set it active")
    return models

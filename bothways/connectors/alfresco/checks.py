"""What `bothways check` asks of a server. Nothing here writes."""

import contextlib
from collections.abc import Awaitable, Callable

from bothways.connectors.alfresco import stamps
from bothways.connectors.alfresco.dictionary import Dictionary
from bothways.connectors.alfresco.session import STORE, Json, RolledBack, Session, node_path
from bothways.connectors.alfresco.tracking import Tracking
from bothways.connectors.base import Finding
from bothways.errors import BothwaysError, NoFeed

NOT_AN_ADMINISTRATOR = (
    "is not an administrator, so it misses folders closed to it and permissions that it may not read; a "
    "restriction that shuts it out does not reach the copy; it cannot create people, groups or categories, follow "
    "memberships or edit others' comments, and lifts mirrored locks only where it is a coordinator; and it stays a "
    "manager of the sites it creates; add it to ALFRESCO_ADMINISTRATORS"
)


async def findings(session: Session, dictionary: Dictionary, tracking: Tracking, writing: bool) -> list[Finding]:
    try:
        me = await session.call("GET", "/people/-me-")
    except BothwaysError as error:
        return [Finding(False, "login", str(error))]
    admin = bool(me.get("capabilities", {}).get("isAdmin"))
    found = [
        Finding(True, "login", f"as {me['id']}, by {session.settings.auth}"),
        Finding(admin, "rights", f"{me['id']} {'is an administrator' if admin else NOT_AN_ADMINISTRATOR}"),
    ]
    checks: dict[str, Callable[[], Awaitable[tuple[bool, str]]]] = {"change feed": lambda: _feed(session, tracking)}
    if writing:
        checks |= {"model": lambda: _model(session, dictionary, admin), "packages": lambda: _packages(session)}
    for subject, check in checks.items():
        try:
            ok, detail = await check()
        except BothwaysError as error:
            ok, detail = False, str(error)
        found.append(Finding(ok, subject, detail))
    return found


async def _feed(session: Session, tracking: Tracking) -> tuple[bool, str]:
    try:
        await tracking.latest()
    except NoFeed as closed:
        wanted = session.settings.tracking_secret or session.settings.tracking_certificate
        return not wanted, f"{closed}; the tree is walked instead"
    return True, "open"


async def _model(session: Session, dictionary: Dictionary, admin: bool) -> tuple[bool, str]:
    if stamps.installed(session.name, await dictionary.reload()):
        return True, "installed"
    if admin and await session.find(node_path("-root-"), relativePath=stamps.MODELS_FOLDER):
        return True, "will be installed before the first write"
    return False, f"missing; {stamps.BY_HAND}"


async def _packages(session: Session) -> tuple[bool, str]:
    without = "copies are made one by one, and show the sync account as their author"
    if not session.settings.packages:
        return True, f"switched off: {without}"
    top = await session.call("GET", node_path("-root-"))
    nothing: Json = {"actionDefinitionName": "composite-action", "actionedUponNode": STORE + top["id"], "actions": []}
    with contextlib.suppress(RolledBack):
        if not await session.act(nothing):
            return (
                False,
                f"refused, so {without}; allow POST /alfresco/service/api/actionQueue, or set `packages: false`",
            )
    return True, "accepted"

"""Finding the handler of a request, and the shapes of errors."""

from collections.abc import Callable
from dataclasses import dataclass, field
from html import escape
from http import HTTPStatus
from typing import Any, Literal, TypeVar
from urllib.parse import unquote

from ..core.errors import Refusal
from ..wire import Request, Response, json_response, text_response

Handler = TypeVar("Handler", bound=Callable[..., Any])
Access = Literal["user", "anyone", "tracker"]

# Where each API is served, and what its routes and counters call that place.
_MOUNTS = {
    "/alfresco/api/-default-/public/alfresco/versions/1/": "",
    "/alfresco/api/-default-/public/authentication/versions/1/": "auth/",
    "/alfresco/api/-default-/public/search/versions/1/": "search-api/",
    "/alfresco/api/-default-/private/alfresco/versions/1/": "private/",
    **dict.fromkeys(("/alfresco/service/", "/alfresco/s/", "/alfresco/wcservice/", "/alfresco/wcs/"), "service/"),
    "/alfresco/api/": "api/",
}


@dataclass(frozen=True, slots=True)
class Route:
    name: str
    handler: Callable[..., Any]
    status: int = 200
    access: Access = "anyone"
    writes: bool = False
    downloads: bool = False
    blunt: bool = False  # every failure is a 500, as in most older web scripts


@dataclass(slots=True)
class _Branch:
    below: dict[str, "_Branch"] = field(default_factory=dict)
    routes: dict[str, Route] = field(default_factory=dict)


_ROOT = _Branch()


def route(
    name: str, status: int = 200, *, access: Access = "user", reads: bool = False, blunt: bool = False
) -> Callable[[Handler], Handler]:
    """Register `handler(call, *path arguments)`. It returns JSON, a whole Response, or None for 204."""
    method, path = name.split()

    def register(handler: Handler) -> Handler:
        branch = _ROOT
        for step in path[1:].split("/"):
            branch = branch.below.setdefault("{}" if step[0] == "{" else step, _Branch())
        writes = method != "GET" and access == "user" and not reads
        downloads = method == "GET" and path.endswith("/content")
        branch.routes[method] = Route(name, handler, status, access, writes, downloads, blunt)
        return handler

    return register


def _refusing(status: int, message: str) -> Route:
    def refuse(_: object) -> None:
        raise Refusal(status, message)

    return Route("other", refuse)


_NOT_FOUND = _refusing(404, "Unable to locate the resource")
_NOT_ALLOWED = _refusing(405, "The operation is unsupported")


def find_route(request: Request) -> tuple[Route, list[str]]:
    path = request.target.partition("?")[0]
    mount = next((prefix for prefix in _MOUNTS if path.startswith(prefix)), None)
    if mount is None:
        return _NOT_FOUND, []
    branch, arguments = _ROOT, []
    for step in (_MOUNTS[mount] + path[len(mount) :]).rstrip("/").split("/"):
        if step in branch.below:
            branch = branch.below[step]
        elif "{}" in branch.below:
            branch = branch.below["{}"]
            arguments.append(unquote(step))
        else:
            return _NOT_FOUND, []
    if request.method in branch.routes:
        return branch.routes[request.method], arguments
    return _NOT_ALLOWED if branch.routes else _NOT_FOUND, []


def error_response(failed: Route, refusal: Refusal) -> Response:
    status, message = refusal.status, str(refusal)
    if failed.access == "tracker" and status == 403:
        return text_response(403, f"<html><body><h1>HTTP Status 403 - Forbidden</h1>{escape(message)}</body></html>")
    if " /service/" in failed.name:
        described = {"code": status, "name": HTTPStatus(status).phrase, "description": HTTPStatus(status).description}
        blanks = {"exception": "", "callstack": [], "server": "", "time": ""}
        response = json_response({"status": described, "message": message} | blanks, status)
    else:
        error = {
            "errorKey": "framework.exception.ApiDefault",
            "statusCode": status,
            "briefSummary": message,
            "stackTrace": "Not shown",
            "descriptionURL": "https://api-explorer.alfresco.com",
        }
        response = json_response({"error": error}, status)
    if status == 401:
        scheme = "Basic" if " /service/" in failed.name else "AlfTicket"
        response.headers["WWW-Authenticate"] = f'{scheme} realm="Alfresco"'
    return response

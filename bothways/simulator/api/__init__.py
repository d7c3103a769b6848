"""Alfresco's HTTP APIs. Importing a module registers its routes."""

from . import (  # noqa: F401
    associations,
    classification,
    comments,
    content,
    legacy,
    locking,
    models,
    nodes,
    people,
    rules,
    search,
    sign_in,
    sites,
    tracking,
    trash,
    versions,
)
from .call import Call
from .routing import Route, error_response, find_route

__all__ = ["Call", "Route", "error_response", "find_route"]

"""Alfresco's HTTP APIs. Importing a module registers its routes."""

from . import content, legacy, locking, models, nodes, people, sign_in, tracking, trash, versions
from .call import Call
from .routing import Route, error_response, find_route

__all__ = ["Call", "Route", "error_response", "find_route"]
MODULES = (content, legacy, locking, models, nodes, people, sign_in, tracking, trash, versions)

"""A chain as one end of a route."""

from bothways.connectors.chain.connector import ChainSystem

__all__ = ["ChainSystem"]

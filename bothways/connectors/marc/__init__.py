"""MARC 21: records made from nodes, their three formats, and a file of them as a source or a target."""

from bothways.connectors.marc.connector import MarcFile

__all__ = ["MarcFile"]

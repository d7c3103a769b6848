"""A CSV file or Excel workbook that lists files, as a tree of those files with the other columns as properties."""

from bothways.connectors.manifest.connector import Manifest

__all__ = ["Manifest"]

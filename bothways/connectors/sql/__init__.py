"""A table or query of a SQL database, as a folder with a document for each row."""

from bothways.connectors.sql.connector import Sql

__all__ = ["Sql"]

"""The folder layout of Alfresco's bulk importer, as a source and as a target."""

from bothways.connectors.bulk_import.connector import BulkImport

__all__ = ["BulkImport"]

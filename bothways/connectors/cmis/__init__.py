"""Any CMIS 1.1 repository, over the browser binding."""

from bothways.connectors.cmis.connector import Cmis

__all__ = ["Cmis"]

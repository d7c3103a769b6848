"""Stock Alfresco, through its REST, tracking and action APIs."""

from bothways.connectors.alfresco.connector import Alfresco

__all__ = ["Alfresco"]

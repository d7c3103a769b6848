"""Apache Jackrabbit as a source, over its HTTP remoting."""

from bothways.connectors.jcr.connector import Jcr

__all__ = ["Jcr"]

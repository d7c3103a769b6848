"""Apache Solr, standalone or cloud, as the `to:` of a route. `bothways.search` queries what this writes."""

from bothways.connectors.solr.connector import Solr

__all__ = ["Solr"]

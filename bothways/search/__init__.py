"""Searching a Solr index as a user, and finding only what that user may read.

security   the filter, for any program that queries Solr itself
queries    a user's question, checked, as Solr parameters in which it stays data
searcher   asks Solr, and returns only what may be shown
endpoint   the same over HTTP, with sign-in
"""

from bothways.search.queries import Query
from bothways.search.searcher import Results, Searcher
from bothways.search.security import security_filter

__all__ = ["Query", "Results", "Searcher", "security_filter"]

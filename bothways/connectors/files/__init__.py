"""Folders and cloud storage.

`stores` reach the bytes. The `index` gives each file an id that outlasts renames, `scanning` keeps it true, and its
numbered changes are the feed. `reading` and `editing` block, and `connector` runs them on threads.
"""

from bothways.connectors.files.connector import Files

__all__ = ["Files"]

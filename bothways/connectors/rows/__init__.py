"""What the sources for migrations have in common: rows that describe documents, and files on a disk."""

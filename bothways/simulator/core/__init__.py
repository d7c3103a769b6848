"""The repository itself: its tables and the rules that change them. Nothing here knows about HTTP."""

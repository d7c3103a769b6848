"""The rules that decide what to write. Pure functions: no I/O, no clock, no tables."""

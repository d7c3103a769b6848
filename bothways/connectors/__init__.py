"""Connectors: one per kind of system, registered under the `bothways.connectors` entry point."""

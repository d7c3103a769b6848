"""Turns `bothways.yaml` into connectors and routes, or into mistakes with their lines. It contacts nothing."""

from bothways.settings.loader import Config, load, load_chains

__all__ = ["Config", "load", "load_chains"]

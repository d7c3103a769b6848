"""Turns `bothways.yaml` into connectors and routes, or into mistakes with their lines. It contacts nothing."""

from bothways.settings.loader import Config, load

__all__ = ["Config", "load"]

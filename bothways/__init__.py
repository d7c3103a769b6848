"""Bothways keeps content repositories in step."""

from tests.operations.conftest import synced, world

__all__ = ["synced", "world"]

from enum import IntEnum

from bothways.errors import BothwaysError, ConfigError, Unavailable


class Exit(IntEnum):
    OK = 0
    ATTENTION = 1  # something differs, is parked or is held
    USAGE = 2
    UNREACHABLE = 3

    @classmethod
    def of(cls, error: BothwaysError) -> "Exit":
        if isinstance(error, ConfigError):
            return cls.USAGE
        return cls.UNREACHABLE if isinstance(error, Unavailable) else cls.ATTENTION

"""The one way a request fails."""


class Refusal(Exception):
    """Undoes the request, which is then answered with this HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

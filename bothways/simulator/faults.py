"""What can be made to go wrong, and the counters of what was asked."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(slots=True)
class Faults:
    """Change any field at any time. A count is used up one request at a time; a rate is drawn from the seed."""

    latency_ms: float = 0
    outage: Literal["refuse", "503", "login_page"] | None = None

    lost_answers: int = 0  # the write commits, then the connection drops
    lost_answer_rate: float = 0
    errors: int = 0  # the request is answered with error_status, and does nothing
    error_rate: float = 0
    error_status: int = 500
    only_paths: str = ""  # confines lost answers and errors to paths that contain this

    truncated_downloads: int = 0
    truncated_download_rate: float = 0
    listings: Literal["empty", "partial"] | None = None
    refuse_packages: bool = False
    broken_nodes: list[str] = field(default_factory=list)  # any request about one of these ids gets 500

    tracking: Literal["open", "closed", "off"] = "open"
    tracking_auth: Literal["secret", "certificate"] = "secret"
    ticket_lifetime_s: float | None = None  # counted from sign-in; an hour unused ends a ticket in any case
    bearer_tokens: list[str] = field(default_factory=list)  # each signs in as admin

    # These describe the server and not the link, so they also apply to what is done through `sync_transport`.
    late_commit_ms: int = 0
    late_commit_rate: float = 1  # the share of commits that are late
    clock_skew_ms: int = 0
    extraction_ms: int | None = None  # metadata is extracted this long after an upload
    thumbnails_ms: int | None = None


@dataclass(slots=True)
class Stats:
    requests: int = 0
    writes: int = 0
    lease_writes: int = 0  # not among `writes`
    downloads: int = 0
    bytes_in: int = 0
    bytes_out: int = 0
    by_call: dict[str, int] = field(default_factory=dict)

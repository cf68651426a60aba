"""The one error that calls to the gateway and to Kubernetes raise."""

import msgspec

UNREACHABLE = 0


class ApiError(Exception):
    """A call was refused or got no answer. Its text names the cause."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status  # the HTTP status, or UNREACHABLE
        self.reason = reason  # one word for programs, such as NotFound
        self.stored = 0  # how many messages of a `publish_many` were confirmed before it failed

    @property
    def transient(self) -> bool:
        """Whether the same call may succeed in a moment."""
        return self.status in (UNREACHABLE, 502, 503, 504)


class _Problem(msgspec.Struct):
    """The fields that the gateway's errors share with Kubernetes' Status."""

    message: str
    reason: str = "Error"


def refusal(status: int, body: bytes) -> ApiError:
    try:
        problem = msgspec.json.decode(body, type=_Problem)
    except (msgspec.DecodeError, UnicodeDecodeError):  # a proxy's own page
        problem = _Problem(f"HTTP {status}: {body[:200].decode(errors='replace').strip()}")
    return ApiError(status, problem.reason, problem.message)


def unreachable(url: str, cause: Exception) -> ApiError:
    return ApiError(UNREACHABLE, "Unreachable", f"no answer from {url}: {str(cause) or 'timed out'}")

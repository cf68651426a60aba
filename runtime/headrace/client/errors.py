"""The one error that calls to the gateway and to Kubernetes raise."""

import msgspec

UNREACHABLE = 0
GATEWAY_BLOCKED = "GatewayBlocked"

_PROXY_FAILURE = "error trying to reach service"  # the API server's words
_WHAT_TO_OPEN = (
    "the API server cannot reach the gateway's pods. Let the control plane connect to them on TCP port 8080: "
    "with a firewall rule on private GKE, in the nodes' security group on EKS, and without mutual TLS in a "
    "service mesh. Or go past it, with HEADRACE_URL and HEADRACE_TOKEN"
)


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
    if problem.message.startswith(_PROXY_FAILURE):
        return ApiError(status, GATEWAY_BLOCKED, f"{_WHAT_TO_OPEN} ({problem.message})")
    return ApiError(status, problem.reason, problem.message)


def unreachable(url: str, cause: Exception) -> ApiError:
    return ApiError(UNREACHABLE, "Unreachable", f"no answer from {url}: {str(cause) or 'timed out'}")

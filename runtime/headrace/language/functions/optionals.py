"""Values that may be absent."""

from typing import Any

from headrace.language.errors import Missing
from headrace.language.overloads import declare, define, expect
from headrace.language.values import NOTHING, Optional, Span, Time, nanos

declare("optional.none", lambda: NOTHING, [], Optional)
declare("optional.of", lambda value: Optional(True, value), [Any], Optional, flat=True)
declare("hasValue", lambda optional: optional.present, [Optional], bool, flat=True)
declare("first", lambda items: Optional(True, items[0]) if items else NOTHING, [list], Optional, flat=True)
declare("last", lambda items: Optional(True, items[-1]) if items else NOTHING, [list], Optional, flat=True)


@define("optional.ofNonZeroValue", flat=True)
def _of_non_zero(value: Any) -> Optional:
    return Optional(True, value) if (nanos(value) if isinstance(value, Time | Span) else value) else NOTHING


@define("value", flat=True)
def _value(optional: Optional) -> Any:
    if not optional.present:
        raise Missing("the optional has no value (use orValue)")
    return optional.value


@define("optional.unwrap")
@define("unwrapOpt")
def _unwrap(optionals: list[Any]) -> list[Any]:
    return [one.value for one in optionals if expect(Optional, one).present]

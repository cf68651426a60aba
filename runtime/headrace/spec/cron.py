"""Cron schedules as Kubernetes' CronJob reads them, rewritten so that cronsim reads them the same way."""

import re
from datetime import UTC, datetime

from cronsim import CronSim, CronSimError

_MACROS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_REMEDY = "write minute, hour, day of month, month and day of week, such as '0 2 * * *'"
# What other schedulers write in the schedule, and a Flow in a field of its own.
_OTHER_FIELDS = {"@every": "the trigger `every`", "@reboot": "the trigger `once`"}
_OTHER_FIELDS |= dict.fromkeys(["TZ=", "CRON_TZ="], "`timeZone`")
_OPEN_WEEKDAY_RANGE = re.compile(r"(^|,)([0-6]|[a-z]{3})/")


def normalize(schedule: str) -> str:
    """Returns five fields. A day field is `*` if it is unrestricted, and otherwise holds no star."""
    for prefix, field in _OTHER_FIELDS.items():
        if schedule.lstrip().startswith(prefix):
            raise ValueError(f"a schedule cannot start with {prefix}; use {field}")
    written = schedule.strip().lower().replace("?", "*")
    fields = _MACROS.get(written, written).split()
    if len(fields) != 5:
        raise ValueError(f"{schedule!r} does not have five fields; {_REMEDY}")
    minute, hour, day, month, weekday = fields
    # cronsim would run `1/2` up to 7, which is Sunday again.
    weekday = _OPEN_WEEKDAY_RANGE.sub(r"\1\2-6/", weekday)
    return " ".join([minute, hour, _day_field(day, "1-31"), month, _day_field(weekday, "0-6")])


def _day_field(field: str, every_day: str) -> str:
    """cronsim takes any field that starts with a star as unrestricted, even `*/2`."""
    return "*" if field in ("*", "*/1") else field.replace("*", every_day)


def check(schedule: str) -> None:
    normalized = normalize(schedule)
    try:
        CronSim(normalized, datetime.now(UTC))
    except CronSimError as error:
        raise ValueError(f"{schedule!r} has a {str(error).lower()}; {_REMEDY}") from None


def restricts_both_days(schedule: str) -> bool:
    _, _, day, _, weekday = normalize(schedule).split()
    return "*" not in (day, weekday)

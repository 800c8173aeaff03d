"""Time zones by name."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

_FIXED_OFFSET = re.compile(r"(?:gmt|utc|ut)?([+-])([0-9]{1,2})(?::?([0-5][0-9]))?")
_LARGEST_OFFSET = timedelta(hours=18)
_LONGEST_NAME = 64


@lru_cache(maxsize=1024)
def zone(name: str) -> tzinfo:
    """The zone with this IANA name, in any letter case, or a fixed offset such as `GMT+2`."""
    wanted = name.strip().lower()
    if wanted in ("utc", "z"):
        return UTC
    if match := _FIXED_OFFSET.fullmatch(wanted):
        sign, hours, minutes = match.groups("0")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        if offset > _LARGEST_OFFSET:
            raise ValueError(f"unknown time zone {name!r}; an offset lies between -18:00 and +18:00")
        return timezone(-offset if sign == "-" else offset)
    if wanted in _spellings():
        return ZoneInfo(_spellings()[wanted])
    raise ValueError(f"unknown time zone {name[:_LONGEST_NAME]!r}; {_advice(wanted[:_LONGEST_NAME])}")


def zone_names() -> list[str]:
    return list(_spellings().values())


@cache
def _spellings() -> dict[str, str]:
    # "localtime" would mean something different on each machine.
    return {name.lower(): name for name in sorted(available_timezones() - {"localtime", "Factory"})}


def _advice(wanted: str) -> str:
    from difflib import get_close_matches  # only a mistake pays for the import

    cities = {key.rpartition("/")[2]: name for key, name in _spellings().items()}
    known = cities | _spellings()
    if nearest := get_close_matches(wanted.replace(" ", "_"), known, n=1, cutoff=0.75):
        return f"did you mean {known[nearest[0]]!r}?"
    return "use a name such as 'Europe/London' or an offset such as '+02:00'"

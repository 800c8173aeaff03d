"""Times as people write them."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)


def parse_time(value: object) -> datetime:
    """An ISO 8601 date or time. It stays naive if it names no offset."""
    try:
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(_tidied(str(value)))
    except ValueError:
        raise ValueError(
            f"{value!r:.80} is not a date or time; write 2027-01-31 or 2027-01-31 06:00, with any offset"
        ) from None
    if not 1900 <= moment.year <= 9000:
        raise ValueError("the year must be between 1900 and 9000")
    return moment


def parse_end(value: object) -> datetime:
    """The same, as the end of a span: a bare date stands for all of that day."""
    moment = parse_time(value)
    is_day = not isinstance(value, datetime) and not re.search(r"[Tt :]", str(value).strip())
    return moment + timedelta(days=1) - MICROSECOND if is_day else moment


def in_utc(time: datetime, zone: tzinfo) -> datetime:
    """One written without an offset is read in `zone`."""
    return (time if time.tzinfo else time.replace(tzinfo=zone)).astimezone(UTC)


def as_nanoseconds(time: datetime) -> int:
    """Since 1970, as a file's times are. A float would be off by a fraction of a microsecond."""
    return (time - EPOCH) // MICROSECOND * 1000


def from_nanoseconds(count: int) -> datetime:
    return EPOCH + count // 1000 * MICROSECOND


def _tidied(text: str) -> str:
    """YAML's timestamps may drop a leading zero and set the offset apart, and Tocsin itself prints `UTC`."""
    text = re.sub(r"\s?UTC$", "Z", " ".join(text.upper().split()))
    text = re.sub(r" (?=[-+Z])", "", text)
    return re.sub(r"(?<=[-+ T])\d(?![\d.])", r"0\g<0>", text)

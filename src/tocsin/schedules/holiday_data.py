"""The holidays of countries and markets, from the `holidays` package, which is loaded on first use."""

import warnings
from collections.abc import Mapping
from datetime import date
from functools import lru_cache
from typing import Any, NamedTuple

from tocsin.model.errors import suggestion

# How the package warns of a year for which it has only some of a country's holidays.
_PARTIAL_YEAR = "Requested Holidays are available only"


class Year(NamedTuple):
    holidays: Mapping[date, str]
    weekend: frozenset[date]  # Without the weekend days that were declared working days.


def require_known(code: str) -> None:
    """Raises ValueError, saying what to change."""
    _source(code)


@lru_cache(maxsize=1024)
def year_of(code: str, year: int) -> Year | None:
    """None if the package does not cover the year, for which it would answer that there are no holidays."""
    kind, subdivision = _source(code)
    # Left to itself it names holidays in the machine's language, and nodes would disagree.
    language = "en_US" if "en_US" in kind.supported_languages else kind.default_language
    warnings.filterwarnings("error", _PARTIAL_YEAR, UserWarning)  # `catch_warnings` is not safe in threads.
    try:
        found = kind(years=year, subdiv=subdivision, language=language, expand=False)
    except UserWarning:
        return None
    if not found.start_year <= year <= found.end_year:
        return None
    days = map(date.fromordinal, range(date(year, 1, 1).toordinal(), date(year, 12, 31).toordinal() + 1))
    weekend = frozenset(day for day in days if found.is_weekend(day) and not found.is_working_day(day))
    return Year(dict(found), weekend)


@lru_cache(maxsize=256)
def _source(code: str) -> tuple[Any, str | None]:
    try:
        import holidays
        from holidays.registry import COUNTRIES, FINANCIAL
    except ImportError:
        raise ValueError("holidays of countries and markets need: pip install 'tocsin[holidays]'") from None
    entity, _, part = code.partition("-")
    entries = [*COUNTRIES.values(), *FINANCIAL.values()]
    if not any(entity in codes for _, *codes in entries):
        by_name = {name.upper(): first for name, first, *_ in entries}
        meant = by_name.get(entity.replace(" ", ""))
        hint = f"did you mean '{meant}'?" if meant else "write a code such as US, DE-BY or NYSE"
        raise ValueError(f"no country or market has the code {entity!r:.80}; {hint}")
    kind = getattr(holidays, entity).get_entity()
    parts = {each.upper(): each for each in (*kind.subdivisions, *kind.subdivisions_aliases)}
    if part and part not in parts:
        hint = suggestion(part, parts) or f"; it has {', '.join(kind.subdivisions) or 'none'}"
        raise ValueError(f"{entity} has no subdivision {part!r:.80}{hint}")
    return kind, parts.get(part)

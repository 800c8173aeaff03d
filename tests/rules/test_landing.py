from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.landing import MODELS, score
from tocsin.rules.triggers.landing import HISTORY, lead_time

HALF_HOUR = timedelta(minutes=30)


def test_no_history_gives_no_lead():
    assert lead_time([]) is None


@given(st.timedeltas(timedelta(0), timedelta(days=30)), st.integers(1, 2 * HISTORY))
def test_equal_runs_get_at_least_their_duration(duration, count):
    assert lead_time([duration] * count) >= duration


def test_a_deadline_just_after_midnight_starts_the_evening_before():
    start = datetime(2027, 6, 2, 0, 10, tzinfo=UTC) - lead_time([HALF_HOUR] * 7)
    assert datetime(2027, 6, 1, 23, 30, tzinfo=UTC) < start <= datetime(2027, 6, 1, 23, 40, tzinfo=UTC)


def test_the_margin_shrinks_as_history_grows():
    leads = [lead_time([timedelta(minutes=100)] * count) for count in (1, 2, 10, HISTORY)]
    assert leads == [timedelta(minutes=minutes) for minutes in (205, 155, 115, 107)]


def test_one_freak_run_in_a_full_history_is_ignored_but_two_are_not():
    freak = timedelta(hours=9)
    assert lead_time([freak] + [HALF_HOUR] * HISTORY) == lead_time([HALF_HOUR] * HISTORY)
    assert lead_time([freak] * 2 + [HALF_HOUR] * HISTORY) > freak


def test_old_runs_do_not_count():
    recent = [HALF_HOUR] * HISTORY
    assert lead_time(recent + [timedelta(hours=9)] * 10) == lead_time(recent)


def test_a_run_is_never_planned_after_its_deadline():
    assert lead_time([timedelta(seconds=-5)]) == timedelta(0)


@pytest.mark.parametrize("model", MODELS)
def test_nineteen_runs_in_twenty_land_on_time(model):
    assert score(lead_time, MODELS[model], pipelines=50).on_time >= 0.95

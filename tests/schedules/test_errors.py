import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tocsin.schedules import cron


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "the expression is empty"),
        (" \t", "the expression is empty"),
        ("0 6 * *", "has 5 fields"),
        ("@reboot", "unknown preset '@reboot'; use one of @hourly"),
        ("@daily 5", "unknown preset"),
        ("60 * * * *", "minute field: '60' is not allowed; use 0-59"),
        ("0 9-24 * * *", "hour field: '24' is not allowed; use 0-23"),
        ("0 0 0 * *", "day-of-month field: '0' is not allowed; use 1-31"),
        ("0 0 * June *", "month field: 'June' is not allowed; use 1-12 or JAN-DEC"),
        ("0 0 * * 8", "day-of-week field: '8' is not allowed; use 0-7 or SUN-SAT"),
        ("0 0 * * L", "day-of-week field: 'L' is not allowed"),
        ("0 0 * * 5#6", "1-5 after it"),
        ("0 0 * * * 60", "second field: '60'"),
        ("*/0 * * * *", "step of 0"),
        ("/5 * * * *", "minute field: '/5'"),
        ("1,,2 * * * *", "empty item"),
        ("\N{ARABIC-INDIC DIGIT FIVE} * * * *", "minute field"),
        ("0 0 * * \N{LATIN SMALL LETTER LONG S}un", "day-of-week field"),
        ("1_0 * * * *", "minute field"),
        ("1," * 500 + "1 * * * *", "the limit is 1000"),
    ],
    ids=lambda text: text[:20],
)
def test_a_unix_error_says_what_to_change(expression, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        cron(expression)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("", "the expression is empty"),
        ("0 0 6 1 * MON", "exactly one of the day-of-month and day-of-week fields must be ?"),
        ("0 0 6 ? * 0", "day-of-week field: '0' is not allowed; use 1-7 or SUN-SAT"),
        ("0 0 6 ? * MON-6", "mixes a name and a number"),
        ("0 0 6 L-31 * ?", "use L-1 to L-30"),
        ("0 0 6 1,L * ?", "cannot be part of a list"),
        ("0 0 6 * * ? 2030-2027", "runs backwards"),
        # Quartz itself accepts the rest, without giving them a meaning.
        ("0 0 6 * * ? * x", "has 8"),
        ("0 0 6 ? * MONX", "'MONX' is not allowed"),
        ("0 1.5 6 * * ?", "'1.5' is not allowed"),
        ("0 1-2-3 6 * * ?", "'1-2-3' is not allowed"),
        ("0 0 6 5C * ?", "'5C' is not allowed"),
        ("0 0 6 1 JAN/3 ?", "step after a name"),
        ("0 0 6 ? * MON-FRI/2", "step after a name"),
        ("0 5/0 6 * * ?", "use a step from 1 to 59"),
        ("0 0-59/90 6 * * ?", "use a step from 1 to 59"),
        ("0 0 6 1,? * ?", "'?' is not allowed"),
        ("0 L 6 * * ?", "minute field: 'L'"),
        ("0 0 6 ? * LW", "day-of-week field: 'LW'"),
        ("0 0 6 1-5W * ?", "day-of-month field: '5W'"),
        ("0 0 6 0W * ?", "day-of-month field: '0'"),
        ("0 0 6 ? * 2-4#1", "day-of-week field: '2-4'"),
        ("0 0 6 ? * 8#1", "day-of-week field: '8'"),
        ("0 0 6 * * ? 27", "year field: '27' is not allowed; use 1970-2199"),
    ],
)
def test_a_quartz_error_says_what_to_change(expression, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        cron(expression, dialect="quartz")


@pytest.mark.parametrize("expression", ["0 0 6 * * ?", "0 0/5 * * * ?", "0 0 6 ? * MON", "0 0 6 ? * 2"])
def test_quartz_is_never_read_as_unix_with_seconds(expression):
    with pytest.raises(ValueError, match=r"quartz_cron_expression.*write \* in place of \?"):
        cron(expression)


def test_faulty_quartz_given_as_unix_still_names_its_key():
    with pytest.raises(ValueError, match="quartz_cron_expression"):
        cron("0 0 25 * * ?")


@pytest.mark.parametrize("expression", ["0 6 * * *", "0 6 * * * 30", "@daily", "@once"])
def test_unix_given_as_quartz_names_its_key(expression):
    with pytest.raises(ValueError, match="schedule_interval"):
        cron(expression, dialect="quartz")


@pytest.mark.parametrize("option", ["timezone", "dialect", "dst"])
def test_an_unknown_option_is_refused(option):
    with pytest.raises(ValueError, match=r"unknown .* 'other'"):
        cron("@daily", **{option: "other"})


PIECES = [*"*?/-,#LW0157", "31", "MON", "JAN"]


@settings(max_examples=300)
@given(
    st.sampled_from([("unix", "0 0 * * * 0"), ("quartz", "0 0 0 * * ? *"), ("quartz", "0 0 0 ? * * *")]),
    st.integers(0, 6),
    st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join),
)
def test_any_field_is_either_understood_or_explained(template, position, text):
    dialect, fields = template[0], template[1].split()
    fields[position % len(fields)] = text
    try:
        answer = cron(" ".join(fields), dialect=dialect).describe()
    except ValueError as error:
        answer = str(error)
    assert re.match(r"At |Every |[a-z-]+ field: |exactly one |'.*' is a Quartz", answer)

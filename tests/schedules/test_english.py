from datetime import UTC, datetime

import pytest

from tocsin.schedules import cron, periodic

UNIX = {
    "@hourly": "Every hour",
    "@daily": "At 00:00 every day",
    "@weekly": "At 00:00 on Monday",
    "@monthly": "At 00:00 on the 1st of the month",
    "@yearly": "At 00:00 on the 1st of January",
    "* * * * *": "Every minute",
    "*/15 * * * *": "Every 15 minutes",
    "0,30 * * * *": "Every 30 minutes",
    "*/45 * * * *": "At minutes 0 and 45 of every hour",
    "*/7 * * * *": "At minutes 0, 7, 14 and so on to 56 of every hour",
    "5,20-30 * * * *": "At minutes 5 and 20 to 30 of every hour",
    "30 * * * *": "Every hour at 30 minutes past",
    "1 */6 * * *": "Every 6 hours at 1 minute past",
    "0 */5 * * *": "Every 5 hours from 00:00 to 20:00",
    "0 */12 * * *": "At 00:00 and 12:00 every day",
    "0 9-17 * * *": "Every hour from 09:00 to 17:00",
    "0 22-2 * * *": "At 00:00, 01:00, 02:00, 22:00 and 23:00 every day",
    "15,45 6,18 * * *": "At 06:15, 06:45, 18:15 and 18:45 every day",
    "*/5 9-17 * * 1-5": "Every 5 minutes from 09:00 to 17:55 on Monday to Friday",
    "*/10 6,14-15 * * *": "Every 10 minutes from 06:00 to 06:50 and from 14:00 to 15:50",
    "0-30/2 9 * * *": "Every 2 minutes from 09:00 to 09:30",
    "5,20 9-17 * * *": "At minutes 5 and 20 of every hour from 09:05 to 17:20",
    "*/10 */6 * * *": "Every 10 minutes during hours 0, 6, 12 and 18",
    "0 6 * * 0,6": "At 06:00 on Saturday and Sunday",
    "0 6 * * 0-7": "At 06:00 every day",
    "0 6 * 6-8 *": "At 06:00 every day in June to August",
    "0 6 * 1,7 MON": "At 06:00 on Monday in January and July",
    "0 6 2,3,11,22 * *": "At 06:00 on the 2nd, 3rd, 11th and 22nd of the month",
    "0 6 */2 * *": "At 06:00 on every 2nd day from the 1st to the 31st of the month",
    "0 6 15,L * *": "At 06:00 on the 15th and the last day of the month",
    "0 6 1,15 * 5": "At 06:00 on the 1st and 15th of the month and on Friday",
    "0 6 1 3 5": "At 06:00 on the 1st of March and on Friday in March",
    "0 6 * * 1#1,5#3": "At 06:00 on the first Monday and the third Friday of the month",
    "0 6 * * * 30": "At 06:00:30 every day",
    "0 0 6 * * *": "Every second from 00:00:00 to 00:00:59 on the 6th of the month",
}

QUARTZ = {
    "* * * * * ?": "Every second",
    "0/20 * * * * ?": "Every 20 seconds",
    "0/20 5 * * * ?": "Every 20 seconds during minute 5 of every hour",
    "30 0/5 * * * ?": "Every 5 minutes at second 30",
    "30 5,10 * * * ?": "At second 30 of minutes 5 and 10 of every hour",
    "30 5 * * * ?": "Every hour at 5 minutes and 30 seconds past",
    "0 0 6 ? * 2-6": "At 06:00 on Monday to Friday",
    "0 0 6 ? * L": "At 06:00 on Saturday",
    "0 0 9 LW * ?": "At 09:00 on the last weekday of the month",
    "0 0 9 L-2 * ?": "At 09:00 on the 3rd-to-last day of the month",
    "0 0 9 L-1W * ?": "At 09:00 on the weekday nearest the 2nd-to-last day of the month",
    "0 0 9 15W * ?": "At 09:00 on the weekday nearest the 15th of the month",
    "0 0 9 ? * 6L": "At 09:00 on the last Friday of the month",
    "0 0 9 ? NOV 5#4": "At 09:00 on the fourth Thursday of November",
    "0 0 0 1 1 ? 2027-2030": "At 00:00 on the 1st of January in 2027 to 2030",
    "0 0 0 1 1 ? 2028/4": "At 00:00 on the 1st of January in every 4th year from 2028 to 2196",
}


@pytest.mark.parametrize(("dialect", "table"), [("unix", UNIX), ("quartz", QUARTZ)])
def test_cron_in_english(dialect, table):
    assert {expression: cron(expression, dialect=dialect).describe() for expression in table} == table


def test_a_zone_other_than_utc_is_named_by_its_proper_spelling():
    assert (
        cron("0 6 * * 1-5", "america/new_york").describe()
        == "At 06:00 on Monday to Friday (America/New_York)"
    )
    assert cron("@daily", "GMT+2").describe() == "At 00:00 every day (UTC+02:00)"


def test_periodic_in_english():
    anchor = datetime(2027, 6, 1, 8, 0, tzinfo=UTC)
    assert periodic(5, "minute", anchor).describe() == "Every 5 minutes, starting 2027-06-01 08:00"
    assert (
        periodic(1, "day", anchor, "Asia/Tokyo").describe()
        == "Every day, starting 2027-06-01 17:00 (Asia/Tokyo)"
    )

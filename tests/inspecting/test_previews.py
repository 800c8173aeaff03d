"""What a preview shows of a value, and what it must never do to it."""

import dataclasses
import datetime
import decimal
import json
import pickle
from collections import namedtuple

import numpy
import pandas
import polars
import pyarrow
import pydantic
import pytest

from tocsin.runner import masking
from tocsin.runner.preview import frames, trailer

SECRET = "Zq8-vault-9fK2mX7pL4"
DATA = {
    "id": list(range(50)),
    "city": ["Oslo", None] * 25,
    "tags": [["a", "b"]] * 50,
    "login": [{"user": "ada", "password": "hunter2"}] * 50,
    "api_key": ["k-123"] * 50,
}


def preview(value):
    return json.loads(trailer.json_in(pickle.dumps(1) + trailer.trailer_for(value)))


def in_arrow_columns(data):
    return pyarrow.table(data).to_pandas(types_mapper=pandas.ArrowDtype)


@pytest.mark.parametrize(
    "make", [pandas.DataFrame, polars.DataFrame, pyarrow.table, pyarrow.record_batch, in_arrow_columns]
)
def test_a_frame_shows_its_schema_its_size_and_its_first_rows(make):
    shown = preview(make(DATA))

    assert (shown["length"], shown["column_count"], shown["is_cut"]) == (50, 5, True)
    assert [each["name"] for each in shown["columns"]] == list(DATA)
    assert shown["columns"][0]["type"].lower().startswith("int64")
    assert len(shown["rows"]) == 20
    assert shown["rows"][0][1] == "Oslo"
    assert shown["rows"][1] == ["1", None, "['a', 'b']", "{'user': 'ada', 'password': ***}", "***"]


def test_series_indexes_and_odd_frames():
    for series in (pandas.Series([1.5]), polars.Series([1.5]), pyarrow.chunked_array([[1.5]])):
        assert preview(series)["rows"] == [["1.5"]]
    grouped = preview(pandas.DataFrame({"shop": ["a", "a"], "n": [1, 2]}).groupby("shop").sum())
    assert [(each["name"], each["is_index"]) for each in grouped["columns"]] == [("shop", True), ("n", False)]
    assert (grouped["rows"], grouped["is_cut"]) == ([["a", "3"]], False)
    assert preview(pandas.DataFrame([[1, pandas.NaT]], columns=["x", "x"]))["rows"] == [["1", None]]
    assert preview(polars.DataFrame())["columns"] == []
    nanoseconds = pyarrow.array([1], pyarrow.timestamp("ns"))
    assert preview(nanoseconds)["rows"] == [["1970-01-01 00:00:00.000000001"]]
    assert preview(polars.LazyFrame(DATA))["text"] == "<LazyFrame>"


@dataclasses.dataclass
class Order:
    day: datetime.date
    total: decimal.Decimal
    note: str = dataclasses.field(default="private", repr=False)


class Login(pydantic.BaseModel):
    user: str
    phrase: pydantic.SecretStr


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("two\nlines", "two\nlines"),
        ({"n": [1, 2.5, None, True], (1, 2): b"\0"}, "{'n': [1, 2.5, None, True], (1, 2): b'\\x00'}"),
        (Order(datetime.date(2027, 1, 2), decimal.Decimal("3.10")), "Order(day=2027-01-02, total=3.10)"),
        (Login(user="ada", phrase="open sesame"), "Login(user='ada', phrase=<SecretStr>)"),
        (namedtuple("Pair", "a token")(1, "x"), "Pair(a=1, token=***)"),
        (numpy.arange(4).reshape(2, 2), "[[0, 1], [2, 3]]\nshape (2, 2), dtype int64"),
        ([pandas.DataFrame(DATA)], "[<pandas.DataFrame: 50 rows, 5 columns>]"),
        ("postgresql://ada:hunter2@db/shop", "postgresql://ada:***@db/shop"),
        ("half \ud800", "half \\ud800"),
    ],
    ids=lambda each: type(each).__name__,
)
def test_other_values_are_shown_as_text(value, text):
    shown = preview(value)
    assert (shown["text"], shown["is_cut"]) == (text, False)


def test_no_method_of_the_value_is_called():
    calls = []

    def noted(*_):
        calls.append(1)
        raise RuntimeError

    names = ("__repr__", "__str__", "__iter__", "__len__", "__getitem__", "__getattribute__", "items")
    values = [type("Odd", (base,), dict.fromkeys(names, noted))() for base in (object, list, dict, str, int)]
    rest = iter(range(3))

    assert preview([*values, rest])["text"] == "[<Odd>, [], {}, '', 0, <range_iterator>]"
    assert preview(pandas.DataFrame({"odd": [rest]}))["rows"] == [["<range_iterator>"]]
    assert (calls, list(rest)) == ([], [0, 1, 2])


def test_any_value_gives_a_small_preview():
    circle, fork = [], ["x"]
    circle.append(circle)
    for _ in range(60):
        fork = [fork] * 50
    long_list = pyarrow.ListArray.from_arrays([0, 10**6], numpy.zeros(10**6))
    values = [
        circle,
        fork,
        "é" * 10**7,
        b"\0" * 10**7,
        [()] * 10**6,
        numpy.broadcast_to(0, (10**6, 10**6)),
        pandas.DataFrame(numpy.zeros((30, 5000))),
        polars.DataFrame({str(name): ["\0" * 500] * 30 for name in range(150)}),
        pyarrow.table({"in": pyarrow.StructArray.from_arrays([long_list], ["list"])}),
    ]
    for value in values:
        shown = preview(value)
        assert shown["is_cut"] or "…" in shown["rows"][0][0]
        assert len(trailer.trailer_for(value)) < (trailer.MAX_BYTES if "rows" in shown else 5000)
    assert preview(1 << 10**7)["text"] == "<an int of 10,000,001 bits>"


@pytest.mark.parametrize("hidden", [SECRET, "mysql://ada:Zq8-in-an-address@db"])
def test_no_cut_leaves_the_start_of_a_secret(hidden):
    masking.known.add([SECRET])
    for before in [*range(70, 105), *range(1965, 2005)]:
        text = "." * before + hidden + "." * 9000
        values = [text, [text], {text: 1}, text.encode(), pyarrow.table({text: [text]})]
        assert "Z" not in json.dumps(list(map(preview, values)))
    assert "Z" not in preview(SECRET * 10_000)["text"]  # Stars are shorter, which brings the cut into view.


def test_a_preview_that_fails_names_the_type_and_a_stop_gets_through(monkeypatch):
    def fail(_):
        raise error

    monkeypatch.setattr(frames, "preview_of", fail)
    error = MemoryError()
    assert preview([1]) == {"type": "list"}
    error = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        preview([1])

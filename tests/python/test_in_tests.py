"""What a test of a pipeline in Python may hand to `tocsin.testing`."""

import datetime as dt
from pathlib import Path

import pytest

import tocsin
from tocsin import testing
from tocsin.testing import TocsinError


def test_typed_values_are_taken_and_a_mistake_in_a_graph_is_tocsins_error(tmp_path):
    @tocsin.pipeline
    def typed(day: dt.date, out: Path):
        tocsin.block(name="both")(lambda *values: values)(day, out)

    @tocsin.pipeline
    def mistaken(n=1):
        tocsin.block(print)(n + 1)

    given = {"day": dt.date(2027, 3, 1), "out": tmp_path}
    (tmp_path / "tocsin.yaml").touch()

    assert testing.run(typed, given, project=tmp_path).outputs["both"] == tuple(given.values())
    with pytest.raises(TocsinError, match="the parameter 'n' has no value yet"):
        testing.run(mistaken, project=tmp_path)

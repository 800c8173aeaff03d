import pytest

from tocsin.model.pipeline import RunIf
from tocsin.model.run import BlockStatus
from tocsin.rules.runs.run_if import verdict

STATUSES = {
    "S": BlockStatus.COMPLETED,
    "F": BlockStatus.FAILED,
    "U": BlockStatus.UPSTREAM_FAILED,
    "C": BlockStatus.CANCELLED,
    "X": BlockStatus.EXCLUDED,
    "+": None,
}
# fmt: off
UPSTREAMS =                 "SS SF FF SX FX XX SU UC"
TABLE = {
    "ALL_SUCCESS":          "+  U  U  +  U  X  U  U",
    "AT_LEAST_ONE_SUCCESS": "+  +  U  +  +  X  +  U",
    "NONE_FAILED":          "+  U  U  +  U  X  U  U",
    "ALL_DONE":             "+  +  +  +  +  X  +  +",
    "AT_LEAST_ONE_FAILED":  "X  +  +  X  +  X  +  +",
    "ALL_FAILED":           "X  X  +  X  X  X  X  +",
}
# fmt: on


@pytest.mark.parametrize("run_if", RunIf)
def test_each_value_against_each_mix_of_upstreams(run_if):
    found = [verdict(run_if, [STATUSES[letter] for letter in pair]) for pair in UPSTREAMS.split()]
    assert found == [STATUSES[letter] for letter in TABLE[run_if].split()]

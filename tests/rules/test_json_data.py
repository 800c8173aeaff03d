"""The limits on variables and events."""

import pytest

from tocsin.model.errors import InvalidError
from tocsin.model.json_data import MAX_DEPTH, TOO_DEEP, require_size, showable
from tocsin.model.requests import ChildRequest, RunRequest, WebhookRequest
from tocsin.model.validation import require


def nested(depth, innermost=1):
    for _ in range(depth):
        innermost = [innermost]
    return innermost


@pytest.mark.parametrize(
    ("model", "key"), [(ChildRequest, "variables"), (RunRequest, "variables"), (WebhookRequest, "event")]
)
@pytest.mark.parametrize("depth", [MAX_DEPTH, 300, 5000])
def test_one_depth_holds_for_every_request(model, key, depth):
    rest = {} if key == "event" else {"pipeline": "etl"}
    deepest = {"a": nested(MAX_DEPTH - 1)}
    assert getattr(require(model, rest | {key: deepest}), key) == deepest
    with pytest.raises(InvalidError, match=f"{key}: values may be nested at most 200 levels"):
        require(model, rest | {key: {"a": nested(depth)}})


def test_the_size_is_that_of_the_json():
    require_size({"a": "é"}, 10)
    with pytest.raises(InvalidError, match="larger than 9 bytes"):
        require_size({"a": "é"}, 9)


def test_only_what_no_answer_can_hold_is_shown_otherwise():
    odd = {"deep": nested(900), "name\udcff": "\udcff", "rate": float("nan"), "fine": [1, 0.5, None]}
    shown = {"deep": nested(MAX_DEPTH - 1, TOO_DEEP), "name?": "?", "rate": "nan", "fine": [1, 0.5, None]}
    assert (showable(odd), showable(shown)) == (shown, shown)

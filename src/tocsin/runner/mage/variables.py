"""`variable_manager`: a pipeline's variables, and its blocks' outputs."""

from __future__ import annotations

import re
from typing import Any

from tocsin.runner.calls import ask
from tocsin.runner.outputs import Store
from tocsin.runner.python_blocks import mage_outputs

__all__ = [
    "delete_global_variable",
    "get_global_variable",
    "get_global_variables",
    "get_variable",
    "set_global_variable",
]


def get_global_variables(pipeline_uuid: str, *_: object, **__: object) -> dict[str, Any]:
    return dict(ask(about="variables", pipeline=pipeline_uuid)["variables"])


def get_global_variable(pipeline_uuid: str, key: str) -> Any:
    return get_global_variables(pipeline_uuid).get(key)


def set_global_variable(pipeline_uuid: str, key: str, value: Any, repo_path: str | None = None) -> None:
    ask(about="variables", pipeline=pipeline_uuid, put={key: value})


def delete_global_variable(pipeline_uuid: str, key: str, repo_path: str | None = None) -> None:
    ask(about="variables", pipeline=pipeline_uuid, drop=[key])


def get_variable(pipeline_uuid: str, block_uuid: str, key: str, **_: object) -> Any:
    """A block's output in this run, or in another pipeline's newest completed run."""
    if block_uuid == "global":
        return get_global_variable(pipeline_uuid, key)
    if not (numbered := re.fullmatch(r"output_(\d+)|df", key)):
        raise KeyError(f"a block's outputs are named output_0, output_1 and so on, not '{key}'")
    source = ask(about="output", pipeline=pipeline_uuid, block=block_uuid)["source"]
    outputs, position = mage_outputs(Store().load(source)), int(numbered[1] or 0)
    if position >= len(outputs):
        raise KeyError(f"block '{block_uuid}' has no {key}: it returned {len(outputs)} outputs")
    return outputs[position]

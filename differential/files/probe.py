"""Blocks call `saw` to note what they received. It lies in the project as utils/probe.py."""

import json
import os


def saw(kwargs, *inputs, **more):
    note = {"block": kwargs.get("block_uuid", "").split(":")[0], "inputs": shown(inputs)} | shown(more)
    with open(os.path.join(os.environ["NOTES"], kwargs["pipeline_uuid"]), "a") as notes:
        notes.write(json.dumps(note, sort_keys=True) + "\n")


def shown(value):
    kind = type(value)
    if kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas"):
        columns = [[repr(name), str(column.dtype), shown(column.tolist())] for name, column in value.items()]
        return {"pandas": columns, "index": shown(list(value.index))}
    if kind.__name__ == "DataFrame":
        return {"polars": shown(value.to_dicts())}
    if isinstance(value, dict):
        return {key if isinstance(key, str) else f"<{key!r}>": shown(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [shown(item) for item in value]
    return value if value is None or kind in (str, int, bool) else f"{kind.__name__} {value}"

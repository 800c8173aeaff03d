"""The nightly close of the books: ten pipelines, each of which reads what those before it wrote."""

import json
import random
from pathlib import Path


def build(ds, pipeline_uuid, reads):
    """A file under outages/ that is named after the pipeline stands in for a system that is down."""
    if Path("outages", pipeline_uuid).exists():
        raise ConnectionError(f"the database of {pipeline_uuid} is not answering")
    parts = [json.loads(_file(name, ds).read_text(encoding="utf-8")) for name in reads]
    rows = sum(parts) if parts else random.Random(f"{pipeline_uuid} {ds}").randint(500, 900)
    file = _file(pipeline_uuid, ds)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(rows), encoding="utf-8")
    print(f"{pipeline_uuid} has {rows} rows for {ds}")
    return rows


def _file(pipeline, ds):
    return Path("data", pipeline, f"{ds}.json")

"""`mage start`, with triggers declared in triggers.yaml. Default queue concurrency is 20."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from typing import ClassVar

from common import Driver

FIRST = """import workload
from datetime import timezone

@data_loader
def step(**kwargs):
    due = kwargs["execution_date"].replace(tzinfo=timezone.utc)
    return workload.first(kwargs.get("key") or workload.tick_key(kwargs["sched"], due))
"""
FIRST_FRAME = """import workload

@data_loader
def step(**kwargs):
    return workload.first_frame(kwargs["key"], {})
"""
NEXT = "import workload\n\n@{}\ndef step(value, **kwargs):\n    return workload.{}(value)\n"


class Peer(Driver):
    name, requirements, port, start_budget = "mage", ["mage-ai"], 6789, 20
    pipeline_options: ClassVar = {}

    def configure(self):
        self.env.update(DISABLE_AUTO_BROWSER_OPEN="1")
        if (self.work / "proj").exists():
            return
        self.spawn("mage", "init", "proj")
        if self.procs.pop().wait(60):
            raise RuntimeError("mage init failed")
        meta = (self.work / "proj/metadata.yaml").read_text()
        assert "help_improve_mage: true" in meta
        self.write("proj/metadata.yaml", meta.replace("help_improve_mage: true", "help_improve_mage: false"))
        self.write_pipeline()

    def write_pipeline(self):
        steps, kinds, blocks = (
            ["first", "middle", "last"],
            ["data_loader", "transformer", "data_exporter"],
            [],
        )
        for i, (step, kind) in enumerate(zip(steps, kinds, strict=False)):
            if self.frame_rows:
                code = NEXT.format(kind, f"{step}_frame") if i else FIRST_FRAME.format(self.frame_rows)
            else:
                code = NEXT.format(kind, step) if i else FIRST
            self.write(f"proj/{kind}s/{step}.py", code)
            blocks.append(
                {
                    "uuid": step,
                    "name": step,
                    "type": kind,
                    "language": "python",
                    "executor_type": "local_python",
                    "upstream_blocks": steps[:i][-1:],
                    "downstream_blocks": steps[i + 1 : i + 2],
                }
            )
        self.write("proj/pipelines/bench/__init__.py", "")
        self.write(
            "proj/pipelines/bench/metadata.yaml",
            json.dumps(
                dict(uuid="bench", name="bench", type="python", blocks=blocks, **self.pipeline_options)
            ),
        )
        since = datetime.fromtimestamp(int(self.env["BENCH_NOT_BEFORE"]), UTC)
        triggers = [{"name": "api", "schedule_type": "api", "schedule_interval": None, "token": "bench"}] + [
            {
                "name": f"s{i}",
                "schedule_type": "time",
                "schedule_interval": self.env["BENCH_CRON"],
                "variables": {"sched": f"s{i}"},
            }
            for i in range(int(self.env["BENCH_SCHEDULES"]))
        ]
        self.write(
            "proj/pipelines/bench/triggers.yaml",
            "triggers:\n"
            + "".join(
                f"- {json.dumps(t)[:-1]}, status: active, start_time: {since:%FT%TZ}}}\n" for t in triggers
            ),
        )

    def start(self):
        self.spawn("mage", "start", "proj", "--host", "127.0.0.1", "--port", str(self.port))

    def sql(self, query):
        with closing(sqlite3.connect(f"file:{self.work}/.mage_data/proj/mage-ai.db?mode=ro", uri=True)) as db:
            return db.execute(query).fetchall()

    def ready(self):
        self.http("/api/status")
        [(self.trigger_id,)] = self.sql("select id from pipeline_schedule where name = 'api'")
        return True

    def trigger(self, key):
        reply = self.http(
            f"/api/pipeline_schedules/{self.trigger_id}/pipeline_runs/bench",
            {"pipeline_run": {"variables": {"key": key}}},
        )
        if "pipeline_run" not in reply:
            raise RuntimeError(reply)

    def states(self):
        return self.sql(
            "select coalesce(json_extract(variables, '$.key'), execution_date), status from pipeline_run"
        )

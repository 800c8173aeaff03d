"""DBOS is a library, so a standard-library HTTP server in the same process takes the trigger."""

from common import Driver

APP = """
import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from dbos import DBOS
import workload

DBOS(config={"name": "bench", "system_database_url": os.environ["BENCH_DATABASE"], "enable_otlp": False})
first, middle, last = (DBOS.step()(f) for f in (workload.first, workload.middle, workload.last))

@DBOS.workflow()
def bench(key):
    return last(middle(first(key)))

@DBOS.workflow()
def scheduled(due, name):
    return last(middle(first(workload.tick_key(name, due))))

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        key = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["key"]
        self.reply(DBOS.start_workflow(bench, key).workflow_id)

    def do_GET(self):
        runs = DBOS.list_workflows() if self.path == "/runs" else []
        self.reply([[str(w.input["args"][0]), w.status] for w in runs])

    def reply(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

DBOS.launch()
names, cron, _ = workload.schedules()
if names:
    wanted = [dict(schedule_name=n, workflow_fn=scheduled, schedule=cron, context=n) for n in names]
    if seconds := os.environ.get("QUEUE_POLL_SECONDS"):
        DBOS.register_queue("quick", polling_interval_sec=float(seconds))
        wanted = [each | {"queue_name": "quick"} for each in wanted]
    DBOS.apply_schedules(wanted)
ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""


class Peer(Driver):
    name, requirements, port = "dbos", ["dbos"], 8000
    start_budget, poll_cycle = 5, 0

    def configure(self):
        self.env["BENCH_DATABASE"] = self.database or "sqlite:///bench.sqlite"
        self.write("app.py", APP)

    def start(self):
        self.spawn("python", "app.py")

    def ready(self):
        return self.http("/") == []

    def trigger(self, key):
        self.http("/", {"key": key})

    def states(self):
        return self.http("/runs")

"""DBOS is a library, so a standard-library HTTP server in the same process takes the trigger."""

from common import Driver

APP = """
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from dbos import DBOS
import workload

DBOS(config={"name": "bench", "system_database_url": "sqlite:///bench.sqlite", "enable_otlp": False})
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
    DBOS.apply_schedules(wanted)
ThreadingHTTPServer.request_queue_size = 128
ThreadingHTTPServer(("127.0.0.1", 8000), Handler).serve_forever()
"""


class Peer(Driver):
    name, requirements, port = "dbos", ["dbos"], 8000
    start_budget = 10  # new schedules are noticed by a 30 s poll

    def configure(self):
        self.write("app.py", APP)

    def start(self):
        self.spawn("python", "app.py")

    def ready(self):
        return self.http("/") == []

    def trigger(self, key):
        self.http("/", {"key": key})

    def states(self):
        return self.http("/runs")

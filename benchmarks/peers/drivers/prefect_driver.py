"""`prefect server start` (SQLite) and one `serve` process, its limit raised from 5 to 8."""

from common import Driver

APP = """
from prefect import flow, serve, task
from prefect.runtime import flow_run
import workload

first, middle, last = (task(f) for f in (workload.first, workload.middle, workload.last))

@flow
def bench(key: str = "", sched: str = ""):
    last(middle(first(key or workload.tick_key(sched, flow_run.scheduled_start_time))))

if __name__ == "__main__":
    names, cron, _ = workload.schedules()
    serve(*[bench.to_deployment(n, cron=cron, parameters={"sched": n}) for n in names],
          bench.to_deployment("api"), limit=8)
"""


class Peer(Driver):
    name, requirements, port, start_budget = "prefect", ["prefect"], 4200, 30
    prefetch = 15  # serve starts run processes up to 10 s before they are due

    def configure(self):
        self.write("app.py", APP)
        self.env.update(
            PREFECT_API_URL=f"http://127.0.0.1:{self.port}/api",
            PREFECT_SERVER_ANALYTICS_ENABLED="false",
            PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
        )

    def start(self):
        self.spawn("prefect", "server", "start", "--host", "127.0.0.1", "--port", str(self.port))
        self.until(lambda: self.http("/api/health"))
        self.log_from = (self.work / "server.log").stat().st_size
        self.spawn("python", "app.py")

    def ready(self):
        if b"being served" in (self.work / "server.log").read_bytes()[self.log_from :]:
            self.deployment = self.http("/api/deployments/name/bench/api")["id"]
            return True
        return None

    def trigger(self, key):
        self.http(f"/api/deployments/{self.deployment}/create_flow_run", {"parameters": {"key": key}})

    def states(self):
        return [
            [r["parameters"].get("key") or r["expected_start_time"], r["state_name"]]
            for r in self.http("/api/flow_runs/filter", {})
            if r["state_name"] != "Scheduled"
        ]

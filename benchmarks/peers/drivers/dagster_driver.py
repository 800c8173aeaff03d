"""`dagster dev` (SQLite). Defaults kept: queue of 10 runs at once, one process a step."""

from common import Driver

APP = """
import dagster as dg
import workload

@dg.op
def first(context):
    return workload.first(context.run.tags["key"])

@dg.op
def middle(key):
    return workload.middle(key)

@dg.op
def last(key):
    return workload.last(key)

@dg.job
def bench():
    last(middle(first()))

def schedule(name, cron):
    @dg.schedule(name=name, job=bench, cron_schedule=cron, default_status=dg.DefaultScheduleStatus.RUNNING)
    def tick(context):
        return dg.RunRequest(tags={"key": workload.tick_key(name, context.scheduled_execution_time)})
    return tick

names, cron, _ = workload.schedules()
defs = dg.Definitions(jobs=[bench], schedules=[schedule(n, cron) for n in names])
"""
LAUNCH = "mutation($p: ExecutionParams!) { launchRun(executionParams: $p) { __typename } }"
READY = """{ repositoriesOrError { ... on RepositoryConnection { nodes { name location { name } } } }
  instance { daemonHealth { allDaemonStatuses { required healthy } } } }"""


class Peer(Driver):
    name, requirements, port, start_budget = "dagster", ["dagster", "dagster-webserver"], 3000, 15

    def configure(self):
        self.write("app.py", APP)
        self.write("home/dagster.yaml", "telemetry:\n  enabled: false\n")
        self.env.update(DAGSTER_HOME=str(self.work / "home"))

    def start(self):
        self.spawn("dagster", "dev", "-f", "app.py", "-h", "127.0.0.1", "-p", str(self.port))

    def graphql(self, query, **variables):
        return self.http("/graphql", {"query": query, "variables": variables})["data"]

    def ready(self):
        data = self.graphql(READY)
        [repo] = data["repositoriesOrError"]["nodes"]
        self.selector = {
            "repositoryLocationName": repo["location"]["name"],
            "repositoryName": repo["name"],
            "jobName": "bench",
        }
        return all(
            d["healthy"] for d in data["instance"]["daemonHealth"]["allDaemonStatuses"] if d["required"]
        )

    def trigger(self, key):
        reply = self.graphql(
            LAUNCH,
            p={"selector": self.selector, "executionMetadata": {"tags": [{"key": "key", "value": key}]}},
        )
        if reply["launchRun"]["__typename"] != "LaunchRunSuccess":
            raise RuntimeError(reply)

    def states(self):
        runs = self.graphql("{ runsOrError { ... on Runs { results { status tags { key value } } } } }")
        return [
            [{t["key"]: t["value"] for t in r["tags"]}.get("key"), r["status"]]
            for r in runs["runsOrError"]["results"]
        ]

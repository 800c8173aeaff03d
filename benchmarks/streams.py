"""What open streams cost the server while they have nothing to tell.

python benchmarks/streams.py [--streams 200] [--database sqlite]
"""

import argparse
import socket
import time
from contextlib import ExitStack

from figures import figure
from harness import TOKEN, scratch_project
from measuring import DATABASES, cpu_seconds, database_url

SECONDS = 15


def opened(bench, path):
    url = bench.http.base_url
    client = socket.create_connection((url.host, url.port))
    client.sendall(
        f"GET /api/v1{path} HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {TOKEN}\r\n\r\n".encode()
    )
    assert client.recv(65536).startswith(b"HTTP/1.1 200")
    return client


def share_of_a_core(server):
    time.sleep(2)
    before = cpu_seconds(server.pid)
    time.sleep(SECONDS)
    return (cpu_seconds(server.pid) - before) / SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=200)
    parser.add_argument("--database", choices=DATABASES, default="sqlite")
    options = parser.parse_args()
    with scratch_project() as bench, database_url(bench, options.database) as url:
        bench.write("tocsin.yaml", {"db": url})
        bench.pipeline("silent", [{"uuid": "only", "command": "sleep 600"}])
        with bench.serving() as server:
            run = f"/runs/{bench.http.post('/runs', json={'pipeline': 'silent'}).json()['id']}"
            alone = share_of_a_core(server)
            for name, path in (
                ("followers of a silent run", f"{run}/follow"),
                ("`/changes` streams", "/changes"),
            ):
                with ExitStack() as streams:
                    for _ in range(options.streams):
                        streams.enter_context(opened(bench, path))
                    share = share_of_a_core(server)
                measured = f"{share:.1%} of a core, against {alone:.1%} without them"
                figure(f"{options.streams:,} {name}", measured, 100 * (share - alone), at_most=2, unit="%")
            bench.http.post(f"{run}/cancel").raise_for_status()


if __name__ == "__main__":
    main()

"""Executes blocks on a Ray cluster.

    server ── gateway ── exchange ── host ── fork-server ── worker

The server never imports Ray. `executor` is its end of the gateway, a process that is the Ray driver.
Each process of a run has a host: a Ray task that holds the resources and runs the same fork-server as
a laptop does. A task takes no calls, so messages pass through one actor, the exchange.
"""

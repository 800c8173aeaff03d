"""Real HTTP and SMTP servers on loopback, for alerts to arrive at."""

import asyncio
import email
import email.policy
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from aiosmtpd.smtp import SMTP


@contextmanager
def webhook_receiver(status=200):
    """Answers with its `status`, or not at all while that is None. Keeps what it `refused` and `accepted`."""
    receiver = SimpleNamespace(status=status, accepted=[], refused=[])
    closing = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answer = receiver.status
            (receiver.accepted if answer == 200 else receiver.refused).append(body | {"path": self.path})
            if answer is None:
                closing.wait()
                return
            self.send_response(answer)
            self.end_headers()
            self.wfile.write(f"You asked for {self.path}".encode())

        def log_message(self, *_):
            """Keeps the tests' output clean."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield receiver
        finally:
            closing.set()
            server.shutdown()


@contextmanager
def mail_receiver():
    receiver = SimpleNamespace(accepted=[])

    async def keep(_server, _session, envelope):
        receiver.accepted.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    loop, handler = asyncio.new_event_loop(), SimpleNamespace(handle_DATA=keep)
    server = loop.run_until_complete(
        loop.create_server(lambda: SMTP(handler, hostname="localhost", loop=loop), "127.0.0.1", 0)
    )
    receiver.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield receiver
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        server.close()
        loop.close()

import socket

import httpx


def test_a_request_that_still_waits_when_the_server_exits_gets_503(serve):
    server = serve()
    url = httpx.URL(server.url)
    head = f"POST /api/v1/login HTTP/1.1\r\nHost: {url.host}:{url.port}\r\nContent-Type: application/json\r\n"
    with socket.create_connection((url.host, url.port)) as client, client.makefile("rb") as answer:
        client.sendall(f"{head}Content-Length: 10\r\nExpect: 100-continue\r\n\r\n".encode())
        assert b" 100 " in answer.readline() + answer.readline()
        assert server.stop() == 0
        assert b" 503 " in answer.readline()
    assert "Traceback" not in server.log

"""The UI's files and its stream of changes, over plain HTTP."""

import re

from tests.support.project import webhook

FIRST_LOAD_LIMIT = 400_000


def test_pages_need_no_login_and_the_first_load_is_small(project, serve):
    project.pipeline("orders")
    web = serve().anonymous
    pages = [
        web.get(path) for path in ("/", "/triggers", "/pipelines/a.b/triggers/1/edit", "/runs/7", "/users")
    ]
    policies = {page.headers["Content-Security-Policy"] for page in pages}
    assert len(policies) == len(pages), "each has a nonce of its own"
    assert all("script-src 'self';" in policy and "unsafe" not in policy for policy in policies)
    assert {(page.status_code, page.headers["Cache-Control"]) for page in pages} == {(200, "no-store")}

    assets = [web.get(path) for path in re.findall(r'"(/assets/[^"]+)"', pages[0].text)]
    styles = "".join(asset.text for asset in assets if asset.url.path.endswith(".css"))
    assets += [web.get(f"/assets/{name}") for name in re.findall(r"url\(\./([^)]+)\)", styles)]
    assert {asset.url.path.rpartition(".")[2] for asset in assets} == {"js", "css", "svg", "woff2"}
    assert all("immutable" in asset.headers["Cache-Control"] for asset in assets)
    assert sum(asset.num_bytes_downloaded for asset in assets) < FIRST_LOAD_LIMIT
    assert not any(
        library in asset.text for asset in assets for library in ("react-flow__pane", "cm-content")
    )
    plain = web.get(assets[0].url, headers={"Accept-Encoding": "identity"})
    assert (plain.content, plain.headers.get("Content-Encoding")) == (assets[0].content, None)

    for path in ("/api/v1/nothing", "/api", "/nothing", "/assets/nothing.js", "/assets/%2e%2e/index.html"):
        assert web.get(path).json()["error"]["code"] == 404, path
    assert web.post("/triggers").status_code == 404


def test_the_stream_tells_of_changes_and_ends_with_its_token_or_the_server(project, serve):
    project.pipeline("orders")
    server = serve()
    server.post("/users", name="ada")
    token = server.post("/users/ada/tokens")
    as_ada = {"Authorization": f"Bearer {token['token']}"}
    with (
        server.http.stream("GET", "/changes") as stream,
        server.http.stream("GET", "/changes", headers=as_ada) as adas,
    ):
        assert stream.headers["Content-Type"].startswith("text/event-stream")
        changes, ada_lines = (
            (line for line in stream.iter_lines() if line == "event: change"),
            adas.iter_lines(),
        )
        assert next(changes) == next(ada_lines) == "event: change"

        project.triggers("orders", webhook())
        assert next(changes)

        server.trigger("hook")
        server.http.delete(f"/users/ada/tokens/{token['id']}")
        assert "event: change" not in list(ada_lines)

        assert server.stop() == 0
        list(changes)  # A stream that was cut off would raise.
    assert "Traceback" not in server.log

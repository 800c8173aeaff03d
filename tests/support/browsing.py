"""Pages in a real browser."""

import re
from functools import cache
from pathlib import Path
from weakref import WeakKeyDictionary

from playwright.sync_api import expect

from tests.support.waiting import until

PATIENCE_MS = 30_000
PASSWORD = "correct horse battery"
AXE = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"

# The browser logs every refused request, though the page expects and shows them.
_REFUSAL = re.compile(r"Failed to load resource: the server responded with a status of 4\d\d")
_logins = WeakKeyDictionary()
# It passes through an empty view, so that nothing of the last one is taken for the next. An entry
# without the router's state is not held up by a draft.
_GO = """async (address) => {
  const prefix = document.querySelector("meta[name=path-prefix]")?.content;
  if (!document.querySelector("main#content")) return false;
  const show = (to) => { history.pushState(null, "", to); dispatchEvent(new PopStateEvent("popstate")); };
  const notices = () => [...document.querySelectorAll("button[aria-label=Dismiss]")];
  show(`${prefix}/runs/1/nothing`);
  while (document.querySelector("h1")?.textContent !== "Not found" || notices().length) {
    for (const dismiss of notices()) dismiss.click();
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  if (address) show(address);
  return true;
}"""


class Visits:
    def __init__(self, browser, server):
        self.errors = []
        self._browser, self._server = browser, server
        self._contexts = []
        self._expected = []
        self._kept = None

    def anonymous(self, server=None, **options):
        """`options` are those of Playwright's `new_context`, such as `timezone_id`."""
        defaults = {
            "base_url": (server or self._server).url,
            "viewport": {"width": 1366, "height": 800},
            "timezone_id": "UTC",
            "locale": "en-US",
            "reduced_motion": "reduce",
            "permissions": ["clipboard-read", "clipboard-write"],
        }
        context = self._browser.new_context(**defaults | options)
        self._contexts.append(context)
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", self._note)
        context.on("weberror", lambda failure: self.errors.append(str(failure.error)))
        return context.new_page()

    def as_admin(self, **options):
        return self.as_user("boss", admin=True, **options)

    def kept_page(self):
        """An admin's page that outlasts the test: a new window costs more than most tests do."""
        if self._kept is None:
            self._kept = self.as_admin()
            self._contexts.remove(self._kept.context)
        return self._kept

    def as_user(self, name, grants=None, *, admin=False, server=None, **options):
        """The user is made on first use, with `grants` as {pipeline: level}."""
        server = server or self._server
        page, logins = self.anonymous(server, **options), _logins.setdefault(server, {})
        if name not in logins:
            server.post("/users", name=name, admin=admin, password=PASSWORD)
            for pipeline, level in (grants or {}).items():
                server.http.put(f"/users/{name}/grants/{pipeline}", json={"level": level}).raise_for_status()
            assert page.request.post("/api/v1/login", data={"name": name, "password": PASSWORD}).ok
            logins[name] = page.context.cookies()
        page.context.add_cookies(logins[name])
        return page

    def expect_error(self, pattern):
        """For a test that breaks the connection, or has the server fail."""
        self._expected.append(re.compile(pattern))

    def end_test(self):
        """Closes the test's own pages, and gives the errors that it did not expect."""
        while self._contexts:
            self._contexts.pop().close()
        errors, self.errors, self._expected = self.errors, [], []
        return errors

    def close(self):
        if self._kept:
            self._kept.context.close()

    def _note(self, message):
        refused = _REFUSAL.match(message.text) and "/assets/" not in message.location["url"]
        expected = refused or any(pattern.search(message.text) for pattern in self._expected)
        if message.type == "error" and not expected:
            self.errors.append(f"{message.text} ({message.location['url']})")


def go(page, address):
    """Opens a view within the loaded UI, at a fraction of the cost of loading the page anew."""
    if not page.evaluate(_GO, address):
        page.goto(address)


def put_away(page):
    """Leaves the UI loaded for the next test, with no view, route or stored choice."""
    page.unroute_all(behavior="ignoreErrors")
    if page.evaluate(_GO, None):
        page.evaluate("() => { localStorage.clear(); sessionStorage.clear(); }")


def held_by(page, routes):
    """The routes that a handler has put in the list. Handlers are called only during a call to the page."""
    return until(lambda: page.evaluate("true") and routes, "a request")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def field(page, label):
    return page.get_by_label(label, exact=True).and_(page.locator("input, select, textarea"))


def rows(page, table):
    return page.get_by_role("table", name=table, exact=True).locator("tbody tr")


def check_accessibility(page, dark_too=False):
    """Runs axe on the page as it stands. Pages share their colours, so a few stand for all in the dark."""
    page.evaluate(f"() => {{ if (!window.axe) {{ {_axe()} }} }}")
    for scheme, only in [("dark", {"runOnly": ["color-contrast"]})] * dark_too + [("light", {})]:
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_attribute("data-mantine-color-scheme", scheme)
        page.wait_for_function(
            "() => !document.getAnimations().some((each) => each instanceof CSSTransition)"
        )
        # Menus and tooltips are attached to the body, outside every landmark.
        options = {"resultTypes": ["violations"], "rules": {"region": {"enabled": False}}} | only
        violations = page.evaluate("async (options) => (await axe.run(options)).violations", options)
        found = [
            f"{rule['id']}: {node['html'][:200]}: {node['failureSummary']}"
            for rule in violations
            for node in rule["nodes"]
        ]
        assert not found, f"in {scheme}:\n" + "\n".join(found[:10])


@cache
def _axe():
    return AXE.read_text(encoding="utf-8")

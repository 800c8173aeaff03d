from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.support.lake import Delta, Iceberg
from tests.support.table_watch import Watch
from tests.support.unity import TOKEN
from tocsin.model.catalog import MAX_VIEW_DEPTH, CatalogSettings
from tocsin.model.observations import WatchError
from tocsin.model.validation import require
from tocsin.sources.catalog import Catalog, UnknownTableError
from tocsin.sources.tables.registry import open_table
from tocsin.sources.unity import CACHE_SECONDS, MAX_ANSWER_BYTES

ORDERS = "main.silver.orders"


@pytest.fixture
def clock():
    return SimpleNamespace(now=0)


@pytest.fixture
def catalog(unity, tmp_path, clock):
    unity.add_table(ORDERS, "s3://lake/orders")

    def open_catalog(timeout=60, **settings):
        checked = require(CatalogSettings, {"unity": unity.settings, **settings})
        return Catalog(checked, tmp_path, lambda: clock.now, timeout)

    return open_catalog


def locations(names, name):
    return [ref.source.location for ref in names.tables_of(name)]


def test_each_kind_resolves_to_what_stores_its_data(catalog, unity):
    unity.add_table("main.gold.totals", "s3://lake/totals", "MATERIALIZED_VIEW", reads=[ORDERS])
    unity.add_table("main.raw.events", "file:/lake/events/", "STREAMING_TABLE")
    unity.add_view("main.gold.sales", "main.gold.totals", "Main.Raw.Events")
    unity.add_view("main.gold.metrics", "main.gold.sales", "main.raw.events", table_type="METRIC_VIEW")
    unity.add_volume("main.raw.landing", "s3://lake/landing/")
    names = catalog(views={"main.own.view": [ORDERS]})
    assert locations(names, "main.gold.metrics") == ["s3://lake/totals", "/lake/events"]
    assert locations(names, "main.own.view") == ["s3://lake/orders"]
    assert names.location_of("/Volumes/main/raw/landing/in/") == "s3://lake/landing/in"
    with pytest.raises(WatchError, match=r"no volume main\.raw\.other in Unity Catalog"):
        names.location_of("/Volumes/main/raw/other")


def test_changes_are_seen_in_both_formats(catalog, unity, tmp_path):
    delta, iceberg = Delta(tmp_path / "delta"), Iceberg(tmp_path / "iceberg")
    unity.add_table("main.lake.delta", f"file://{delta.location}", "MANAGED")
    unity.add_iceberg_table("main.lake.iceberg", iceberg)
    for name, table in (("main.lake.delta", delta), ("main.lake.iceberg", iceberg)):
        table.append()
        (ref,) = catalog().tables_of(name)
        seen, before = Watch(open_table(ref, {})), table.version
        table.append()
        assert seen.change() == (before, table.version, False)
        assert TOKEN not in f"{ref} {ref.key}"


def test_the_file_comes_first(catalog, unity):
    names = catalog(tables={ORDERS: {"location": "/own"}}, volumes={"a.b.c": "/files"})
    assert locations(names, ORDERS) == ["/own"]
    assert "SELECT" in names.missing_for_table("admin", ORDERS)
    assert "READ VOLUME" in names.missing_for_location("admin", "/Volumes/a/b/c")
    assert unity.requests == []


def test_what_cannot_be_watched_says_why(catalog, unity):
    unity.add_table("a.b.csv", "/csv", data_source_format="CSV")
    unity.add_table("a.b.nowhere", None, "MATERIALIZED_VIEW")
    unity.add_view("a.b.opaque")
    unity.add_view("a.b.circle", "a.b.circle")
    for level in range(MAX_VIEW_DEPTH + 1):
        unity.add_view(f"a.b.v{level}", f"a.b.v{level - 1}" if level else ORDERS)
    names = catalog()
    for name, message in {
        "csv": "use a file arrival trigger",
        "nowhere": "no storage location",
        "opaque": "lists no tables",
        "circle": "reads itself",
        f"v{MAX_VIEW_DEPTH}": "nest more than",
    }.items():
        with pytest.raises(WatchError, match=message):
            names.tables_of(f"a.b.{name}")


def test_a_table_that_comes_later(catalog, unity, clock):
    names = catalog()
    with pytest.raises(UnknownTableError):
        names.tables_of("main.silver.new#?")
    unity.add_table("main.silver.new#?", "/new")
    clock.now += CACHE_SECONDS
    assert locations(names, "main.silver.new#?") == ["/new"]


def test_many_askers_make_one_request(catalog, unity):
    names = catalog()
    with ThreadPoolExecutor(8) as pool:
        assert len({refs[0] for refs in pool.map(names.tables_of, [ORDERS] * 1000)}) == 1
    assert len(unity.requests) == 1


def test_grants_ownership_and_revoking(catalog, unity, clock):
    unity.grant("bot", "catalog", "main", "USE CATALOG", "CREATE SCHEMA")
    unity.grant("bot", "schema", "main.silver", "USE SCHEMA", "SELECT")
    unity.securables["table"][ORDERS]["owner"] = "ann"
    names = catalog(grants={"cy": {"main": "ALL PRIVILEGES"}})
    assert [names.missing_for_table(who, ORDERS) for who in ("bot", "admin", "cy")] == [None] * 3
    assert (
        names.missing_for_table("ann", ORDERS)
        == "ann lacks USE CATALOG on main and USE SCHEMA on main.silver"
    )
    assert names.missing_for_table("bot", "main.silver.later") is None
    unity.grant("bot", "schema", "main.silver", "SELECT")
    clock.now += CACHE_SECONDS
    assert names.missing_for_table("bot", ORDERS) == "bot lacks USE SCHEMA on main.silver"


def test_grants_on_volumes_and_external_locations(catalog, unity):
    unity.add_volume("main.raw.landing", "s3://lake/landing")
    unity.grant("bot", "catalog", "main", "USE CATALOG", "USE SCHEMA")
    unity.grant("bot", "volume", "main.raw.landing", "READ VOLUME")
    unity.add_external_location("odd", "oss://elsewhere")
    for number in range(5):
        unity.add_external_location(f"place{number}", f"s3://lake/{number}/")
    unity.grant("bot", "external_location", "place4", "READ FILES")
    names = catalog()
    assert names.missing_for_location("bot", "/Volumes/main/raw/landing/in") is None
    assert "READ VOLUME on main.raw.landing" in names.missing_for_location("ann", "/Volumes/main/raw/landing")
    assert names.missing_for_location("bot", "s3://lake/4/in") is None
    assert names.missing_for_location("admin", "s3://lake/3") is None
    assert names.missing_for_location("bot", "s3://lake/3").endswith("external location place3")
    assert "no external location" in names.missing_for_location("bot", "s3://lake/44")


def test_the_address_and_token_may_come_from_variables(catalog, unity, monkeypatch):
    settings = {"url": "${UNITY_URL}/api/2.1/unity-catalog/", "token": "${UNITY_TOKEN}"}
    monkeypatch.setenv("UNITY_URL", unity.url)
    with pytest.raises(WatchError, match="UNITY_TOKEN, which is not set"):
        catalog(unity=settings).tables_of(ORDERS)
    monkeypatch.setenv("UNITY_TOKEN", f"{TOKEN}\n")
    assert locations(catalog(unity=settings), ORDERS) == ["s3://lake/orders"]


@pytest.mark.parametrize("token", ["hunter2", "hunter2\nX: y", "hunter2é"])
def test_a_wrong_token_is_not_shown(catalog, unity, token):
    with pytest.raises(WatchError, match=r"catalog\.unity\.token") as refusal:
        catalog(unity={"url": unity.url, "token": token}).missing_for_table("bot", ORDERS)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("status", "body", "message"),
    [
        (200, b"<html>", "does not fit"),
        (200, b"[]", "does not fit"),
        (200, b"{}", "does not fit"),
        (200, b'{"name": "orders", "storage_location": 7}', "does not fit"),
        pytest.param(200, b" " * (MAX_ANSWER_BYTES + 1), "too large", id="huge"),
        (200, b'{"name": "orders", "next_page_token": "again"}', "more than 100 pages"),
        (302, b"", "answered 302"),
        (403, b'{"error_code": "PERMISSION_DENIED"}', "grant its user access"),
        (404, b"<html>", "check catalog.unity.url"),
        (503, b"busy", "check the server"),
    ],
)
def test_garbage_is_an_error_and_not_a_missing_table(catalog, unity, status, body, message):
    unity.canned = status, body
    with pytest.raises(WatchError, match=message) as refusal:
        catalog().tables_of(ORDERS)
    assert not isinstance(refusal.value, UnknownTableError)


def test_a_hanging_server_is_waited_for_once(catalog, unity):
    unity.hangs = True
    names = catalog(timeout=0.2)
    for number in range(20):
        with pytest.raises(WatchError, match=r"did not answer in 0\.2 s"):
            names.tables_of(f"main.silver.t{number}")
    assert len(unity.requests) <= 1


def test_a_server_that_recovers_is_asked_again(catalog, unity, clock):
    names = catalog()
    unity.hangs_up = True
    with pytest.raises(WatchError, match="cannot be reached"):
        names.tables_of(ORDERS)
    unity.hangs_up = False
    clock.now += CACHE_SECONDS
    assert locations(names, ORDERS) == ["s3://lake/orders"]

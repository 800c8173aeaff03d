"""Opens the object stores behind remote locations."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from tocsin.model.observations import WatchError
from tocsin.project.locations import CLOUD_OF_SCHEME
from tocsin.sources import ambient
from tocsin.sources.placeholders import filled_in
from tocsin.sources.storage_failures import describe_failure

if TYPE_CHECKING:
    from obstore.store import ObjectStore

# Options of the HTTP client. All others describe the store.
_CLIENT_OPTIONS = {
    "allow_http",
    "allow_invalid_certificates",
    "connect_timeout",
    "proxy_ca_certificate",
    "proxy_excludes",
    "proxy_url",
    "timeout",
}
_TIMEOUTS = {"connect_timeout": "5s", "timeout": "20s"}
# The next look is the real retry.
_RETRIES = {
    "max_retries": 2,
    "retry_timeout": timedelta(seconds=10),
    "backoff": {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=1), "base": 2},
}


def options_for(url: str, storage: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The options under the longest prefix of `url`, with each `${VARIABLE}` filled in."""
    prefixes = [prefix for prefix in storage if f"{url}/".startswith(f"{prefix.rstrip('/')}/")]
    if not prefixes:
        return {}
    prefix = max(prefixes, key=len)
    return {
        name: filled_in(str(value), f"storage.{prefix}.{name}") for name, value in storage[prefix].items()
    }


def open_store(url: str, options: Mapping[str, str]) -> "ObjectStore":
    """A store whose paths start at `url`. Opening sends no request."""
    try:
        from obstore.store import from_url
    except ImportError:
        raise WatchError(f"Reading {url} needs the cloud extra: pip install 'tocsin[cloud]'") from None

    scheme, _, rest = url.partition("://")
    authority, _, prefix = rest.partition("/")
    cloud = CLOUD_OF_SCHEME[scheme]
    client: dict[str, str] = dict(_TIMEOUTS)
    config: dict[str, str] = {}
    excluded = ambient.excluded_by(cloud, options)
    if _names_http_endpoint(cloud, options, excluded):
        client["allow_http"] = "true"
    for name, value in options.items():
        if (short_name := name.lower().removeprefix(f"{cloud}_")) in _CLIENT_OPTIONS:
            client[short_name] = value
        else:
            config[name.lower()] = value
    arguments: dict[str, Any] = {"config": config, "client_options": client, "retry_config": _RETRIES}
    with storage_errors(url, options), ambient.hidden(excluded):
        # The prefix is given apart, because in a URL `#` and `%` would mean something else.
        bucket: Any = from_url(f"{scheme}://{authority}", **arguments)
        arguments["config"] = bucket.config
        store: ObjectStore = type(bucket)(prefix=prefix or None, **arguments)
        return store


def _names_http_endpoint(cloud: str, options: Mapping[str, str], excluded: set[str]) -> bool:
    inherited = {
        name: os.environ[name]
        for name in os.environ.keys() - excluded
        if name.lower().startswith(f"{cloud}_")
    }
    for settings in (options, inherited):
        endpoints = [
            value
            for name, value in settings.items()
            if "endpoint" in name.lower() or "base_url" in name.lower()
        ]
        if endpoints:
            return any(endpoint.startswith("http://") for endpoint in endpoints)
    return False


@contextmanager
def storage_errors(url: str, options: Mapping[str, str]) -> Iterator[None]:
    """Turns a failure into a WatchError that reads the same each time and holds no credential."""
    try:
        yield
    except WatchError:
        raise
    except BaseException as error:
        # A panic in the client's Rust code is not an Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise WatchError(f"Cannot read {url}: {describe_failure(error, options)}") from None

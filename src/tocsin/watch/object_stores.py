"""Location URLs, and the object stores behind the remote ones.

The path of a remote URL is the key as it is stored, with no percent-encoding.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from tocsin.model.observations import WatchError
from tocsin.watch.storage_failures import describe_failure

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_CLOUD_OF_SCHEME = {
    "s3": "aws",
    "s3a": "aws",
    "abfss": "azure",
    "abfs": "azure",
    "az": "azure",
    "gs": "google",
}
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?=/)(?://([^/]*))?(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$\{(\w+)\}")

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


def is_remote(url: str) -> bool:
    parts = _URL.fullmatch(url)
    return parts is not None and parts[1].lower() in _CLOUD_OF_SCHEME


def canonical(url: str, root: Path) -> str:
    """The one spelling of a location. A refusal never repeats the URL, which may hold a secret."""
    if not url.strip() or "\0" in url:
        raise ValueError("must be a folder or a URL")
    parts = _URL.fullmatch(url)
    if parts and (re.search(r"\?.*=", url) or re.match(r"[^/]*//[^/]*:.*@", url)):
        raise ValueError("must not hold credentials or a query; put them under `storage` in tocsin.yaml")
    if "*" in url or "?" in url:
        raise ValueError("must not hold the wildcards * or ?; name the folder itself")
    if parts is None:
        return _absolute(os.path.expanduser(url), root)
    scheme, authority, path = parts[1].lower(), parts[2] or "", parts[3]
    if scheme == "file":
        if authority not in ("", "localhost") or not path:
            raise ValueError("a file URL takes three slashes, as in file:///data/landing")
        return canonical(unquote(path, errors="surrogateescape"), root)
    return _canonical_remote(scheme, authority, path)


def _absolute(path: str, root: Path) -> str:
    # normpath keeps two leading slashes.
    return "/" + os.path.abspath(os.path.join(root, path)).lstrip("/")


def _canonical_remote(scheme: str, authority: str, path: str) -> str:
    if scheme not in _CLOUD_OF_SCHEME:
        known = ", ".join(f"{name}://" for name in _CLOUD_OF_SCHEME)
        raise ValueError(f"{scheme}:// is not supported; use a folder, or one of {known}")
    if "@" in authority and _CLOUD_OF_SCHEME[scheme] != "azure":
        raise ValueError("must not hold credentials; put them under `storage` in tocsin.yaml")
    if not re.fullmatch(r"[\w.$-]+(@[\w.-]+)?", authority):
        raise ValueError(f"must name a bucket or container, as in {scheme}://name/folder")
    folders = [folder for folder in path.split("/") if folder]
    if "." in folders or ".." in folders:
        raise ValueError("must not hold the folders . or ..")
    return "/".join([f"{scheme}://{authority}", *folders])


def options_for(url: str, storage: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """The options under the longest prefix of `url`, with each `${VARIABLE}` filled in."""
    prefixes = [prefix for prefix in storage if f"{url}/".startswith(f"{prefix.rstrip('/')}/")]
    if not prefixes:
        return {}
    prefix = max(prefixes, key=len)

    def value_of(variable: re.Match[str]) -> str:
        if variable[1] not in os.environ:
            raise WatchError(
                f"The storage options of {prefix} use the variable {variable[1]}, which is not set"
            )
        return os.environ[variable[1]]

    return {name: _VARIABLE.sub(value_of, str(value)) for name, value in storage[prefix].items()}


def open_store(url: str, options: Mapping[str, str]) -> "ObjectStore":
    """A store whose paths start at `url`. Opening sends no request."""
    try:
        from obstore.store import from_url
    except ImportError:
        raise WatchError(f"Reading {url} needs the cloud extra: pip install 'tocsin[cloud]'") from None

    scheme, _, rest = url.partition("://")
    authority, _, prefix = rest.partition("/")
    cloud = _CLOUD_OF_SCHEME[scheme]
    client: dict[str, str] = dict(_TIMEOUTS)
    config: dict[str, str] = {}
    if _names_http_endpoint(cloud, options):
        client["allow_http"] = "true"
    for name, value in options.items():
        if (short_name := name.lower().removeprefix(f"{cloud}_")) in _CLIENT_OPTIONS:
            client[short_name] = value
        else:
            config[name.lower()] = value
    arguments: dict[str, Any] = {"config": config, "client_options": client, "retry_config": _RETRIES}
    with storage_errors(url, options):
        # The prefix is given apart, because in a URL `#` and `%` would mean something else.
        bucket = from_url(f"{scheme}://{authority}", **arguments)
        arguments["config"] = bucket.config  # type: ignore[union-attr]
        return type(bucket)(prefix=prefix or None, **arguments)


def _names_http_endpoint(cloud: str, options: Mapping[str, str]) -> bool:
    inherited = {name: value for name, value in os.environ.items() if name.lower().startswith(f"{cloud}_")}
    for settings in (options, inherited):
        endpoints = [
            value for name, value in settings.items() if re.search("endpoint|base_url", name.lower())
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

"""How the location of files or of a table is written: a local folder, or the URL of a file source.

The path of a remote URL is the key as it is stored, with no percent-encoding.
"""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from tocsin.project import plugins

CLOUD_OF_SCHEME = {
    "s3": "aws",
    "s3a": "aws",
    "abfss": "azure",
    "abfs": "azure",
    "az": "azure",
    "gs": "google",
}
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*):(?=/)(?://([^/]*))?(.*)", re.DOTALL)


def is_remote(url: str) -> bool:
    """For a canonical location."""
    return not url.startswith("/")


def is_in_object_store(url: str) -> bool:
    parts = _URL.fullmatch(url)
    return parts is not None and parts[1].lower() in CLOUD_OF_SCHEME


def canonical(url: str, root: Path) -> str:
    """The one spelling of a location. A refusal never repeats the URL, which may hold a secret."""
    if not url.strip() or "\0" in url:
        raise ValueError("must be a folder or a URL")
    if url.startswith("dbfs:/Volumes/"):
        url = url.removeprefix("dbfs:")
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


def is_relative(url: str) -> bool:
    """Whether a location, as it is written, moves with the project's folder."""
    return not (_URL.fullmatch(url) or os.path.isabs(os.path.expanduser(url)))


def from_project(folder: str, root: Path) -> str:
    """How a canonical folder is stored if it moves with the project."""
    return f"./{os.path.relpath(folder, root)}"


def from_stored(url: str, root: Path) -> str:
    """The canonical location, on this node."""
    return _absolute(url, root) if url.startswith("./") else url


def location_fault(url: str, is_written: bool = False) -> str | None:
    """Why this cannot name a location, if it cannot. Outside file sources are only read."""
    try:
        if (
            is_remote(location := canonical(url, Path("/")))
            and is_written
            and not is_in_object_store(location)
        ):
            return "must be a folder, or a URL in S3, Azure or Google Cloud Storage"
    except ValueError as refusal:
        return str(refusal)
    return None


def _absolute(path: str, root: Path) -> str:
    # normpath keeps two leading slashes.
    return "/" + os.path.abspath(os.path.join(root, path)).lstrip("/")


def _canonical_remote(scheme: str, authority: str, path: str) -> str:
    if absence := plugins.absence(plugins.Kind.FILE_SOURCE, scheme):
        raise ValueError(f"{scheme}:// is not supported: {absence}")
    if "@" in authority and CLOUD_OF_SCHEME.get(scheme) != "azure":
        raise ValueError("must not hold credentials; put them under `storage` in tocsin.yaml")
    host = authority if scheme in CLOUD_OF_SCHEME else re.sub(r":\d{1,5}$", "", authority)
    if not re.fullmatch(r"[\w.$-]+(@[\w.-]+)?", host):
        raise ValueError(f"must name a bucket or container, as in {scheme}://name/folder")
    folders = [folder for folder in path.split("/") if folder]
    if "." in folders or ".." in folders:
        raise ValueError("must not hold the folders . or ..")
    return "/".join([f"{scheme}://{authority}", *folders])

"""The user's package index: where it is, what it lists, and verified downloads from it."""

import configparser
import hashlib
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.version import InvalidVersion, Version

from jaxwatch.errors import JaxwatchError

TIMEOUT_SECONDS = (10, 60)  # To connect, and between two bytes.
MAX_DOWNLOAD_BYTES = 100 * 2**20  # A JAX sdist has about 3 MB.


class IndexUnreachable(JaxwatchError):
    def __init__(self, reason: object) -> None:
        super().__init__(
            hide_passwords(
                f"Cannot reach the package index {configured_url() or '(the default one)'}: "
                f"{reason}. Check the network, or set PIP_INDEX_URL or UV_DEFAULT_INDEX."
            )
        )


@dataclass(frozen=True)
class IndexFile:
    version: Version
    filename: str
    url: str
    sha256: str | None
    uploaded: datetime | None
    yanked: bool


def hide_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "***@", text)


def configured_url() -> str | None:
    """The index that the user gave uv or pip, if any."""
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        if url := os.environ.get(variable):
            return re.sub(r"^[\w-]+=", "", url)  # uv allows NAME=URL.
    return _uv_index() or _pip_setting("index-url")


def certificate_bundle() -> str | None:
    return os.environ.get("PIP_CERT") or _pip_setting("cert") or os.environ.get("SSL_CERT_FILE")


def list_files(project: str) -> list[IndexFile]:
    """The files of a project's final releases."""
    import pypi_simple  # Takes a third of a second, and most commands never need it.
    import requests

    base = configured_url() or pypi_simple.PYPI_SIMPLE_ENDPOINT
    try:
        if base.startswith(("file:", "/")):
            listing = Path(url2pathname(urlsplit(base).path), project, "index.html")
            page = pypi_simple.ProjectPage.from_html(
                project, listing.read_bytes(), listing.as_uri()
            )
        else:
            with requests.Session() as session:
                session.verify = certificate_bundle() or True
                client = pypi_simple.PyPISimple(base, session=session)
                page = client.get_project_page(project, timeout=TIMEOUT_SECONDS)
    except pypi_simple.NoSuchProjectError:
        raise IndexUnreachable(f"it has no project named {project}") from None
    except (OSError, ValueError) as error:
        raise IndexUnreachable(_root_cause(error)) from None

    files = []
    for package in page.packages:
        try:
            version = Version(package.version or "")
        except InvalidVersion:
            continue
        if not version.is_prerelease:
            time = package.upload_time
            uploaded = time.astimezone(UTC).replace(microsecond=0) if time else None
            sha256 = package.digests.get("sha256")
            files.append(
                IndexFile(
                    version, package.filename, package.url, sha256, uploaded, package.is_yanked
                )
            )
    return files


def download(file: IndexFile, sha256: str) -> bytes:
    content = bytearray()
    try:
        for chunk in _chunks(file.url):
            content += chunk
            if len(content) > MAX_DOWNLOAD_BYTES:
                raise JaxwatchError(
                    f"{file.filename} is over the limit of {MAX_DOWNLOAD_BYTES >> 20} MB. "
                    "Check your package index."
                )
    except OSError as error:
        raise IndexUnreachable(_root_cause(error)) from None
    if (found := hashlib.sha256(content).hexdigest()) != sha256:
        raise JaxwatchError(
            f"{file.filename} has the checksum {found}, but the release manifest says {sha256}. "
            "It was not used. Check your package index or proxy."
        )
    return bytes(content)


def _chunks(url: str) -> Iterator[bytes]:
    import requests

    if url.startswith("file:"):
        with Path(url2pathname(urlsplit(url).path)).open("rb") as stream:
            yield from iter(lambda: stream.read(2**20), b"")
        return
    index, target = urlsplit(configured_url() or ""), urlsplit(url)
    if index.username and (index.scheme, index.hostname) == (target.scheme, target.hostname):
        url = target._replace(netloc=index.netloc).geturl()  # The index's login covers its files.
    verify = certificate_bundle() or True
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS, verify=verify) as response:
        response.raise_for_status()
        yield from response.iter_content(2**20)


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _uv_index() -> str | None:
    chosen = os.environ.get("UV_CONFIG_FILE")
    usual = [Path("uv.toml"), _config_home() / "uv/uv.toml", Path("/etc/uv/uv.toml")]
    for path in [Path(chosen)] if chosen else usual:
        try:
            settings = tomllib.loads(path.read_text("utf-8-sig"))
        except OSError:
            continue
        except ValueError as error:
            raise JaxwatchError(f"Cannot read uv's settings in {path}: {error}") from None
        urls = [index["url"] for index in settings.get("index", []) if index.get("default")]
        urls += [settings.get("index-url"), settings.get("pip", {}).get("index-url")]
        if any(urls):
            return str(next(filter(None, urls)))
    return None


def _pip_setting(name: str) -> str | None:
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return None
    paths = [  # Later ones win, as in pip.
        Path("/etc/xdg/pip/pip.conf"),
        Path("/etc/pip.conf"),
        Path.home() / ".pip/pip.conf",
        Path.home() / "Library/Application Support/pip/pip.conf",
        _config_home() / "pip/pip.conf",
        Path(sys.prefix, "pip.conf"),
        *([Path(chosen)] if chosen else []),
    ]
    settings = configparser.RawConfigParser(strict=False)
    try:
        settings.read(paths, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError) as error:
        raise JaxwatchError(hide_passwords(f"Cannot read pip's settings: {error}")) from None
    for section in ("install", "global"):
        for key in (name, name.replace("-", "_")):
            if value := settings.get(section, key, fallback=None):
                return value
    return None

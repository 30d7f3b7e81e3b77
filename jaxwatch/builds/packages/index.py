"""Lists the files on the user's package indexes, and downloads them by their checksums."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.version import InvalidVersion, Version

from jaxwatch.builds.packages.index_settings import (
    certificate_bundle,
    default_url,
    hide_passwords,
    path_of,
    urls,
)
from jaxwatch.errors import JaxwatchError

if TYPE_CHECKING:
    import pypi_simple

TIMEOUT_SECONDS = (10, 60)  # To connect, and between two bytes.
MAX_DOWNLOAD_BYTES = 100 * 2**20  # Also for a listing. A JAX sdist has about 3 MB.


class IndexUnreachable(JaxwatchError):
    """The index is down, or does not answer as an index does."""

    def __init__(self, reason: object) -> None:
        self.reason = reason
        super().__init__(
            hide_passwords(
                f"Cannot reach the package index {default_url()}: "
                f"{reason}. Check the network, or set PIP_INDEX_URL or UV_DEFAULT_INDEX."
            )
        )


class PackageRefused(JaxwatchError):
    """The index works, but withholds a package from this user."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            "The package index refused a package. Check your login and the package's name, or set "
            f"PIP_INDEX_URL or UV_DEFAULT_INDEX to an index that serves it. uv said: {reason}"
        )


class NoUploadTimes(JaxwatchError):
    """The index cannot say which versions existed on a given day."""

    def __init__(self) -> None:
        super().__init__(
            "The package index gives no upload times, by which jaxwatch chooses the packages of a "
            "revision's day. Set PIP_INDEX_URL or UV_DEFAULT_INDEX to an index that does."
        )


@dataclass(frozen=True)
class IndexFile:
    """A wheel or a source archive."""

    version: Version
    filename: str
    url: str
    sha256: str | None
    uploaded: datetime | None
    yanked: bool
    requires_python: str | None


def list_files(project: str) -> list[IndexFile]:
    """Return the files of a project's final releases."""
    return [file for file in list_all_files(project, urls()) if not file.version.is_prerelease]


def list_all_files(project: str, indexes: Iterable[str]) -> list[IndexFile]:
    """Return a project's files, pre-releases included, from the first index that has it."""
    import pypi_simple  # Takes a third of a second, and most commands never need it.

    try:
        page = next(filter(None, (_project_page(url, project) for url in indexes)), None)
    except (OSError, ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
        raise IndexUnreachable(_root_cause(error)) from None

    if page is None:
        raise IndexUnreachable(f"it has no project named {project}")

    files = []
    for package in page.packages:
        try:
            version = Version(package.version or "")
        except InvalidVersion:
            continue
        time = package.upload_time
        uploaded = time.astimezone(UTC).replace(microsecond=0) if time else None
        sha256 = package.digests.get("sha256")
        details = (package.is_yanked, package.requires_python)
        files.append(IndexFile(version, package.filename, package.url, sha256, uploaded, *details))
    return files


def download(file: IndexFile, sha256: str) -> bytes:
    """Return a file's content, which must have this checksum."""
    try:
        content = _within_limit(_chunks(file.url), file.filename)
    except OSError as error:
        raise IndexUnreachable(_root_cause(error)) from None
    if (found := hashlib.sha256(content).hexdigest()) != sha256:
        raise JaxwatchError(
            f"{file.filename} has the checksum {found}, but the release manifest says {sha256}. "
            "It was not used. Check your package index or proxy."
        )
    return content


def _project_page(base: str, project: str) -> "pypi_simple.ProjectPage | None":
    import pypi_simple
    import requests

    name = f"The listing of {project}"
    if base.startswith("file:"):
        if not (path := path_of(base) / project / "index.html").exists():
            return None
        page = _within_limit(_chunks(path.as_uri()), name)
        return pypi_simple.ProjectPage.from_html(project, page, path.as_uri())
    with requests.get(  # pypi_simple's own client would read a page of any size.
        f"{base.rstrip('/')}/{project}/",
        headers={"Accept": pypi_simple.ACCEPT_ANY},
        stream=True,
        timeout=TIMEOUT_SECONDS,
        verify=certificate_bundle() or True,
    ) as response:
        if response.status_code == 404:
            return None
        response.raise_for_status()
        page = _within_limit(response.iter_content(2**20), name)
    if "json" in response.headers.get("Content-Type", ""):
        found = pypi_simple.ProjectPage.from_json_data(json.loads(page), response.url)
    else:
        found = pypi_simple.ProjectPage.from_html(project, page, response.url)
    if local := [each.filename for each in found.packages if each.url.startswith("file:")]:
        raise JaxwatchError(
            f"The package index points to a file on this machine for {local[0]}. "
            "It was not read. Check your package index."
        )
    return found


def _within_limit(chunks: Iterable[bytes], name: str) -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > MAX_DOWNLOAD_BYTES:
            raise JaxwatchError(
                f"{name} is over the limit of {MAX_DOWNLOAD_BYTES >> 20} MB. "
                "Check your package index."
            )
    return bytes(content)


def _chunks(url: str) -> Iterator[bytes]:
    import requests

    if url.startswith("file:"):
        with path_of(url).open("rb") as stream:
            yield from iter(lambda: stream.read(2**20), b"")
        return
    target = urlsplit(url)
    for index in map(urlsplit, urls()):  # An index's login covers its files.
        is_its_host = (index.scheme, index.hostname) == (target.scheme, target.hostname)
        if is_its_host and "@" in index.netloc:
            url = target._replace(netloc=index.netloc).geturl()
    verify = certificate_bundle() or True
    with requests.get(url, stream=True, timeout=TIMEOUT_SECONDS, verify=verify) as response:
        response.raise_for_status()
        yield from response.iter_content(2**20)


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error

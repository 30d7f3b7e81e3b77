"""Lists every known release and jaxlib: the committed manifest, and what the index has added."""

import hashlib
import logging
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from jaxwatch.builds.packages import index
from jaxwatch.builds.packages.pythons import PYTHON_VERSION, find_python
from jaxwatch.builds.packages.uv import run_uv
from jaxwatch.builds.releases import manifest
from jaxwatch.builds.releases.manifest import Jaxlib, Release
from jaxwatch.errors import BrokenRevision, JaxwatchError
from jaxwatch.files import cache_dir, write_whole

log = logging.getLogger(__name__)

MANIFEST_FOLDER = Path(__file__).parent
OLDEST = Version("0.4.18")  # The first with a jaxlib for Python 3.12.
OLDEST_DATE = datetime(2023, 10, 7, tzinfo=UTC)


class Catalog:
    """The releases and jaxlibs, and their source archives."""

    def __init__(self, folder: Path = MANIFEST_FOLDER) -> None:
        self._folder = folder
        self._seen_since = cache_dir() / "catalog"
        self.may_refresh, self._has_asked = True, False
        self.releases = manifest.read_table(folder / manifest.RELEASES_FILE, Release.from_row)
        self.jaxlibs = manifest.read_table(folder / manifest.JAXLIBS_FILE, Jaxlib.from_row)
        for seen in manifest.read_table(
            self._seen_since / manifest.RELEASES_FILE, Release.from_row
        ):
            self._add_release(seen.version, seen.sha256, seen.date)
        known = {jaxlib.version for jaxlib in self.jaxlibs}
        seen_jaxlibs = manifest.read_table(
            self._seen_since / manifest.JAXLIBS_FILE, Jaxlib.from_row
        )
        self.jaxlibs += [jaxlib for jaxlib in seen_jaxlibs if jaxlib.version not in known]

    @property
    def newest(self) -> Release:
        return max(self.releases, key=lambda release: release.version)

    def find(self, version: Version) -> Release | None:
        return next((release for release in self.releases if release.version == version), None)

    def refresh(self) -> None:
        """Look for new releases, once a process. Offline, go on with the known ones."""
        if not self.may_refresh:
            return
        self.may_refresh, self._has_asked = False, True
        try:
            if self._extend():
                self._save(self._seen_since)
        except JaxwatchError as error:
            log.warning("%s Going on with the releases up to %s.", error, self.newest.version)

    def look_for_missing(self) -> None:
        """Ask the index once for new releases, even if the command otherwise stays offline."""
        self.may_refresh = not self._has_asked
        self.refresh()

    def update_manifest(self) -> list[Release]:
        """Append everything new to the committed manifest, and return the added releases."""
        before = manifest.read_table(self._folder / manifest.RELEASES_FILE, Release.from_row)
        self._extend()
        self._save(self._folder)
        return self.releases[len(before) :]

    def sdist(self, release: Release) -> bytes:
        """Return a release's source archive, which is downloaded once."""
        cached = cache_dir() / "sdists" / f"jax-{release.version}.tar.gz"
        if cached.exists():
            content = cached.read_bytes()
            if hashlib.sha256(content).hexdigest() == release.sha256:
                return content
        log.info("Downloading jax %s", release.version)
        for file in _sdists():
            if file.version == release.version:
                content = index.download(file, release.sha256)
                write_whole(cached, content)
                return content
        raise JaxwatchError(
            f"The package index has no source archive of jax {release.version}. "
            "Use an index that mirrors sdists."
        )

    def _extend(self) -> bool:
        size_before = len(self.releases) + len(self.jaxlibs)
        self._extend_jaxlibs()
        # Yanked ones too: a hash must not depend on whether one looked before or after the yank.
        for file in sorted(_sdists(), key=lambda file: file.uploaded or OLDEST_DATE):
            if file.uploaded and file.sha256:
                self._add_release(file.version, file.sha256, file.uploaded)
            elif file.version > self.newest.version:
                log.warning(
                    "jax %s is left out, because the index gives no upload time or checksum for "
                    "it. Update jaxwatch to get a manifest that has it.",
                    file.version,
                )
        return len(self.releases) + len(self.jaxlibs) > size_before

    def _add_release(self, version: Version, sha256: str, date: datetime) -> None:
        is_later = not self.releases or date > self.releases[-1].date
        if version >= OLDEST and is_later and not self.find(version):
            self.releases.append(manifest.place_release(self.releases, version, sha256, date))

    def _extend_jaxlibs(self) -> None:
        known = {jaxlib.version for jaxlib in self.jaxlibs}
        wheels = [(file, _python_of(file)) for file in index.list_files("jaxlib")]
        # Each version's first wheel for the oldest Python that will do.
        usable = [
            (python, file.uploaded, file) for file, python in wheels if python and file.uploaded
        ]
        found = []
        for python, uploaded, file in sorted(usable, key=lambda each: each[:2]):
            is_awaited = python != Version(PYTHON_VERSION) and PYTHON_VERSION in SpecifierSet(
                file.requires_python or "<0"
            )
            if file.version < OLDEST or file.version in known or is_awaited:
                continue
            known.add(file.version)
            log.info("Choosing numpy and scipy for jaxlib %s", file.version)
            options = (uploaded + timedelta(days=1), f"--python-version={python}")
            try:
                pins = resolve([f"jaxlib=={file.version}"], *options)
            except BrokenRevision as error:  # Such as no wheel for this platform yet.
                log.warning("jaxlib %s is left out: %s", file.version, error)
                continue
            dependencies = {name: pins[name] for name in manifest.DEPENDENCIES}
            found.append(Jaxlib(file.version, uploaded, file.yanked, dependencies, str(python)))
        self.jaxlibs += sorted(found, key=lambda jaxlib: jaxlib.date)

    def _save(self, folder: Path) -> None:
        manifest.write_table(folder / manifest.JAXLIBS_FILE, self.jaxlibs)
        manifest.write_table(folder / manifest.RELEASES_FILE, self.releases)


def resolve(requirements: list[str], cut_off: datetime, *options: str) -> dict[str, str]:
    """Return versions for `requirements` and jaxlib's dependencies that existed by `cut_off`."""
    output = run_uv(
        *("pip", "compile", "-", "--no-header", "--no-annotate", "--only-binary=:all:"),
        *("--python", find_python(), "--exclude-newer", cut_off.isoformat(), *options),
        stdin="\n".join([*requirements, *manifest.DEPENDENCIES]),
    )
    return dict(line.split("==") for line in output.split() if "==" in line)


def _python_of(wheel: index.IndexFile) -> Version | None:
    """Return the Python that a wheel is for, unless that is too old or runs without the GIL."""
    tag = re.search(r"-cp3(\d+)-cp3\d+-", wheel.filename)
    return (
        Version(f"3.{tag[1]}")
        if tag and Version(f"3.{tag[1]}") >= Version(PYTHON_VERSION)
        else None
    )


def _sdists() -> list[index.IndexFile]:
    return [file for file in index.list_files("jax") if file.filename.endswith(".tar.gz")]

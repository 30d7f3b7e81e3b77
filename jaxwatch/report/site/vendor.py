"""Copies of the libraries that asv's pages load from CDNs, so that they work offline.

They come through the user's own npm, which knows their registry, proxy and certificates.
"""

import hashlib
import logging
import re
import shutil
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import cache_dir, write_whole

log = logging.getLogger(__name__)

_NPM_OPTIONS = ("--ignore-scripts", "--loglevel=error", "--fetch-retries=0", "--fetch-timeout=5000")
_NPM_SECONDS = 15
_OUTSIDE_FILE = re.compile(
    r'(?P<attribute>src|href)="https://[^"]*/(?P<name>[^"/]+)" integrity="[^"]*" crossorigin="\w+"'
)


@dataclass(frozen=True)
class Package:
    """One of npm's, and the files that are taken from it."""

    name: str
    version: str
    sha256: str
    files: dict[str, str]  # The path in the package, by the file name that asv's page asks for.
    licence: str | None

    @property
    def tarball(self) -> str:
        return f"{self.name}-{self.version}.tgz"

    def is_in(self, folder: Path) -> bool:
        path = folder / self.tarball
        return path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() == self.sha256


_FLOT = ("jquery.flot", "jquery.flot.time", "jquery.flot.selection", "jquery.flot.categories")
PACKAGES = (
    Package(
        "jquery",
        "3.3.1",
        "2c7c70a1e796c1568ff05d45a8cb2da2a0fc6e37426c65e4eef6ee55e217933e",
        {"jquery-3.3.1.min.js": "dist/jquery.min.js"},
        "LICENSE.txt",
    ),
    Package(
        "jquery.flot",
        "0.8.3",
        "4db38df8d092a4355741441aa9a3a3b09558e308d6dc3d929e2f103bbfd8475b",
        {f"{name}.min.js": f"{name}.js" for name in _FLOT},
        "LICENSE.txt",
    ),
    Package(
        "flot-orderbars",
        "1.0.0",
        "e5523ee7cca778f194b34fc31afb6dda40bf1557e6669fda4730c29f53e87101",
        {"jquery.flot.orderBars.js": "js/jquery.flot.orderBars.js"},
        None,  # It is stated in the file itself.
    ),
    Package(
        "stupid-table-plugin",
        "1.1.3",  # asv asks for 1.0.1, which npm lacks.
        "1186089584b7c2f7fec9ad4232e9aa1adbfea273eaa233b713beb8c2c916b4ac",
        {"stupidtable.min.js": "stupidtable.min.js"},
        "LICENSE",
    ),
    Package(
        "blueimp-md5",
        "2.19.0",
        "0fff5798c7733b21f3e4c0de69ccba12af266e0f01c3e3a41051c0e49a655512",
        {"md5.min.js": "js/md5.min.js"},
        "LICENSE.txt",
    ),
    Package(
        "bootstrap",
        "3.1.1",
        "23b27da4dd80b8fbe8972ac4be87037627e007ad5dd1edb27435844f0a4646a0",
        {
            "bootstrap.min.js": "dist/js/bootstrap.min.js",
            "bootstrap.min.css": "dist/css/bootstrap.min.css",
        },
        "LICENSE",
    ),
)


def copy_libraries(site: Path) -> bool:
    """Puts the copies into a site, and says whether they could be had."""
    cache = cache_dir() / "site-libraries"
    try:
        if missing := [package for package in PACKAGES if not package.is_in(cache)]:
            _download(missing, cache)
    except JaxwatchError as error:
        log.warning(
            "asv's own graphs will load their libraries from CDNs, because %s. "
            "The overview needs no network.",
            error,
        )
        return False
    folder = site / "vendor"
    folder.mkdir(exist_ok=True)
    for package in PACKAGES:
        licence = {f"{package.name}.LICENSE.txt": package.licence} if package.licence else {}
        with tarfile.open(cache / package.tarball) as archive:
            for name, path in (package.files | licence).items():
                member = archive.extractfile(f"package/{path}")
                assert member
                (folder / name).write_bytes(member.read())
    return True


def link_to_copies(page: Path) -> None:
    """Points a page at the copies beside it. Where there are none, it keeps its links."""
    if page.with_name("vendor").is_dir():
        text = _OUTSIDE_FILE.sub(r'\g<attribute>="vendor/\g<name>"', page.read_text("utf-8"))
        page.write_text(text, "utf-8")


def _download(packages: list[Package], cache: Path) -> None:
    npm = shutil.which("npm")
    if npm is None:
        raise JaxwatchError("npm, which would fetch copies, is not installed")
    command = [npm, "pack", *_NPM_OPTIONS, *(f"{p.name}@{p.version}" for p in packages)]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            done = subprocess.run(
                command,
                cwd=scratch,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_NPM_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise JaxwatchError(f"npm did not fetch copies within {_NPM_SECONDS} s") from None
        if done.returncode:
            reason = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            raise JaxwatchError(f"npm could not fetch copies ({reason})")
        for package in packages:
            if not package.is_in(Path(scratch)):
                raise JaxwatchError(f"npm's {package.tarball} does not have the pinned checksum")
            write_whole(cache / package.tarball, Path(scratch, package.tarball).read_bytes())

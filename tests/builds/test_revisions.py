"""The release line, the manifest, the index and the pairing rule."""

import gzip
import hashlib
import http.server
import io
import json
import os
import shutil
import tarfile
import threading
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version
from projects import NOWHERE

from jaxwatch.builds import sources
from jaxwatch.builds.cache import trees
from jaxwatch.builds.packages import index, index_settings, pythons
from jaxwatch.builds.releases import manifest, pairing
from jaxwatch.builds.releases.catalog import MANIFEST_FOLDER, Catalog, resolve
from jaxwatch.builds.revisions import nightlies
from jaxwatch.builds.revisions.history import History
from jaxwatch.errors import BrokenRevision, JaxwatchError

JAXLIBS = manifest.read_table(MANIFEST_FOLDER / manifest.JAXLIBS_FILE, manifest.Jaxlib.from_row)

AN_OLD_JAXLIB = {
    "filename": "jaxlib-0.1-py3-none-any.whl",
    "url": "/absent",
    "hashes": {},
    "upload-time": "2019-01-01T00:00:00Z",
}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("JAXWATCH_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{NOWHERE}/simple")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)


@pytest.fixture
def history(tmp_path):
    return History(tmp_path)


@pytest.fixture
def manifest_copy(tmp_path):
    folder = tmp_path / "mänifest copy"
    folder.mkdir()
    for name in (manifest.RELEASES_FILE, manifest.JAXLIBS_FILE):
        shutil.copy(MANIFEST_FOLDER / name, folder)
    return folder


@pytest.fixture
def publish(monkeypatch):
    """An index on the loopback that lists only the sdists given to this function.

    Asked for a project such as `status-403`, it answers with that status.
    """
    files, contents = [], {}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path.startswith("/simple/status-"):
                self.send_error(int(self.path.strip("/")[-3:]))
                return
            listed = {"/simple/jax/": files, "/simple/jaxlib/": [AN_OLD_JAXLIB]}.get(self.path, [])
            page = {"meta": {"api-version": "1.1"}, "name": "jax", "files": listed, "versions": []}
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.end_headers()
            self.wfile.write(contents.get(self.path) or json.dumps(page).encode())

        def log_message(self, *args):
            pass

    def add(version, time, content=b"archive", yanked=False):
        name = f"jax-{version}.tar.gz"
        contents[f"/{name}"] = content
        hashes = {"sha256": hashlib.sha256(content).hexdigest()}
        entry = {"filename": name, "url": f"/{name}", "hashes": hashes, "yanked": yanked}
        files.append({**entry, "upload-time": time, "size": len(content)})

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}/simple")
        yield add
        server.shutdown()


def labels(revisions):
    return [revision.label for revision in revisions]


def test_release_hashes_never_change(history, tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nname=Other\n[i18n]\ncommitEncoding=latin1\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    # These two have every release up to 0.12.1 among their ancestors.
    assert history.resolve("0.12.1").commit == "edad9c4fbf5d10f729822a9e6693dcc7361cf515"
    assert history.resolve("0.8.3").commit == "3658d1b9127e8f3c5f60ff28f65860136fe3bdc1"


def test_the_line_has_every_release_with_back_ports_to_the_side(history):
    releases = labels(history.resolve_range("jax/releases"))
    assert len([v for v in releases if Version(v) <= Version("0.12.1")]) == 47
    assert labels(history.resolve_range("jax-v0.8.1..jax-v0.9.1")) == [
        "0.9.1",
        "0.9.0.1",
        "0.9.0",
        "0.8.2",
    ]
    assert history.resolve("0.8.3^").label == "0.8.2"


@pytest.mark.parametrize("name", ["0.6.2", "v0.6.2", "jax-v0.6.2", "jax==0.6.2", "jax-v0.7.0~1"])
def test_a_release_has_several_spellings(history, name):
    revision = history.resolve(name)
    assert revision.label == "0.6.2"
    assert history.resolve(revision.commit[:8]) == revision


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("0.5.1^!", ["0.5.1"]),
        ("^0.5.0 0.5.2", ["0.5.2", "0.5.1"]),
        ("-n 2 0.5.1", ["0.5.1", "0.5.0"]),
        ("0.5.1~2..0.5.1", ["0.5.1", "0.5.0"]),
        ("0.4.19", ["0.4.19", "0.4.18"]),
    ],
)
def test_ranges_are_spelled_as_in_git(history, spec, expected):
    assert labels(history.resolve_range(spec)) == expected


@pytest.mark.parametrize("command", ["asv continuous", "jaxwatch compare cases/slow_loop.py"])
def test_a_nightly_from_before_the_release_is_not_taken_for_what_comes_next(
    scripted, monkeypatch, command
):
    newest = Catalog().newest.version
    monkeypatch.setattr(nightlies, "_versions", lambda _: [Version(f"{newest}.dev20260101")])
    output = " ".join(scripted.run(*command.split(), "latest", "nightly", status=2).split())
    assert f"is older than jax {newest}" in output and "name it nightly-20260101" in output


def test_new_releases_get_the_same_hashes_before_and_after_the_manifest_is_extended(
    publish, manifest_copy, tmp_path, monkeypatch
):
    publish("90.0.0", "2090-01-01T00:00:00Z", yanked=True)
    publish("90.1.0", "2090-02-01T00:00:00.5Z")
    publish("90.0.1", "2090-03-01T00:00:00Z")
    publish("91.0.0rc1", "2090-04-01T00:00:00Z")
    early = History(tmp_path / "early", Catalog(manifest_copy))
    assert early.resolve("latest").label == "90.1.0"
    assert early.resolve("90.0.1^").label == "90.0.0"
    assert Catalog(manifest_copy).newest.tag == "jax-v90.1.0"  # Remembered for offline use.

    before = (manifest_copy / manifest.RELEASES_FILE).read_text()
    monkeypatch.setenv("JAXWATCH_CACHE_DIR", str(tmp_path / "another machine"))
    added = Catalog(manifest_copy).update_manifest()
    assert [str(release.version) for release in added] == ["90.0.0", "90.1.0", "90.0.1"]
    # This index lists none of the older releases any more, and they all stay.
    assert (manifest_copy / manifest.RELEASES_FILE).read_text().startswith(before)
    late = History(tmp_path / "late", Catalog(manifest_copy))
    assert late.release_line.commits == early.release_line.commits


@given(st.permutations([f"1.{minor}.{patch}" for minor in range(3) for patch in range(3)]))
def test_a_release_follows_a_lower_one_that_was_published_before_it(upload_order):
    placed = []
    for day, version in enumerate(map(Version, upload_order), start=1):
        release = manifest.place_release(
            placed, version, "0" * 64, datetime(2030, 1, day, tzinfo=UTC)
        )
        lower = sorted(earlier.version for earlier in placed if earlier.version < version)
        assert release.parent == (lower[-1] if lower else None)
        placed.append(release)


def test_a_download_with_the_wrong_checksum_is_refused(publish, tmp_path):
    publish("0.6.2", "2025-06-17T23:10:27Z", content=b"not the real archive")
    catalog = Catalog()
    with pytest.raises(JaxwatchError, match="checksum"):
        catalog.sdist(catalog.find(Version("0.6.2")))
    assert not list(tmp_path.glob("cache/sdists/*"))


def test_a_cached_download_works_offline_and_a_damaged_one_is_fetched_again(
    publish, tmp_path, monkeypatch
):
    publish("90.0.0", "2090-01-01T00:00:00Z")
    catalog = Catalog()
    catalog.refresh()
    catalog.sdist(catalog.newest)
    (tmp_path / "cache/sdists/jax-90.0.0.tar.gz").write_bytes(b"arch")
    assert catalog.sdist(catalog.newest) == b"archive"
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{NOWHERE}/simple")
    assert catalog.sdist(catalog.newest) == b"archive"


def test_a_manifest_saved_on_windows_reads_the_same(manifest_copy):
    clean = Catalog(manifest_copy)
    for path in manifest_copy.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    saved = Catalog(manifest_copy)
    assert (saved.releases, saved.jaxlibs) == (clean.releases, clean.jaxlibs)


def test_a_damaged_manifest_names_its_line(manifest_copy):
    path = manifest_copy / manifest.RELEASES_FILE
    path.write_text(path.read_text().replace("0.4.19\t", "<<<<<<< HEAD\n", 1))
    with pytest.raises(JaxwatchError, match="Line 3 of"):
        Catalog(manifest_copy)


def test_pips_configured_index_is_used_and_its_password_never_shown(tmp_path, monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    url = NOWHERE.replace("//", "//user:secret@") + "/simple"
    (tmp_path / "pip.conf").write_bytes(f"\ufeff[global]\r\nindex-url = {url}\r\n".encode())
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "absent.toml"))
    assert index_settings.default_url() == url
    with pytest.raises(index.IndexUnreachable, match=r"127\.0\.0\.1:1") as error:
        index.list_files("jax")
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("status", [401, 403, 407, 410, 429, 500, 503])
def test_an_index_that_withholds_one_package_is_blamed_and_the_revision_is_not(
    publish, monkeypatch, tmp_path, status
):
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", tmp_path.as_uri() * (status % 2))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setattr(manifest, "DEPENDENCIES", ())  # This index has none of them.
    with pytest.raises(JaxwatchError, match=f"status-{status}"):
        resolve([f"status-{status}==1"], datetime.now(UTC))
    with pytest.raises(BrokenRevision, match="status-404"):
        resolve(["status-404==1"], datetime.now(UTC))


def test_without_python_312_the_error_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.delenv("JAXWATCH_PYTHON", raising=False)
    monkeypatch.setattr("sys.executable", "/bin/false")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(JaxwatchError, match="uv python install"):
        pythons.find_python("3.99")  # No machine has it.


@pytest.mark.parametrize(
    ("committed", "version", "minimum", "expected"),
    [
        ("2023-10-07 00:42", "0.4.19", "0.4.14", "0.4.18"),
        ("2023-11-02 23:17", "0.4.20", "0.4.14", "0.4.20"),  # Its Linux wheel came later.
        ("2024-09-10 21:26", "0.4.32", "0.4.32", "0.4.32"),  # Yanked, but the only one.
        ("2024-09-11 20:49", "0.4.33", "0.4.32", "0.4.33"),  # Not yet published.
        ("2024-09-12 20:46", "0.4.33", "0.4.31", "0.4.31"),
        ("2024-12-17 23:39", "0.4.39", "0.4.38", "0.4.38"),
        ("2026-02-05 19:05", "0.9.1", "0.9.0", "0.9.0.1"),
        (None, "0.4.37", "0.4.36", "0.4.36"),
        (None, "0.5.2", "0.5.1", "0.5.1"),
        (None, "0.8.3", "0.8.2", "0.8.3"),
    ],
)
def test_the_pairing_rule_on_real_history(committed, version, minimum, expected):
    text = f"_version = \"{version}\"\n_minimum_jaxlib_version = '{minimum}'\n"
    bounds = pairing.read_bounds({"version.py": b"import x", "_src/version.py": text.encode()})
    time = committed and datetime.fromisoformat(committed).replace(tzinfo=UTC)
    assert str(pairing.choose_jaxlib(JAXLIBS, bounds, time).version) == expected


MOMENTS = st.datetimes(datetime(2023, 1, 1), datetime(2027, 1, 1), timezones=st.just(UTC))


@given(
    st.lists(st.sampled_from([j.version for j in JAXLIBS]), min_size=2, max_size=2),
    MOMENTS,
    MOMENTS,
)
def test_the_jaxlib_stays_in_bounds_and_never_goes_back_in_time(versions, one, other):
    bounds = pairing.Bounds(*sorted(versions))
    early, late = (pairing.choose_jaxlib(JAXLIBS, bounds, t).version for t in sorted([one, other]))
    assert bounds.minimum_jaxlib <= early <= late <= bounds.version


def test_a_commit_with_no_published_jaxlib_is_broken():
    with pytest.raises(BrokenRevision, match=r"from 0\.3\.0 to 0\.3\.5"):
        pairing.choose_jaxlib(JAXLIBS, pairing.Bounds(Version("0.3.0"), Version("0.3.5")), None)


def test_only_the_minimums_that_the_usual_packages_miss_are_raised():
    pins = {"numpy": "2.0.1", "scipy": "1.14.0", "ml-dtypes": "0.4.0", "opt-einsum": "3.3.0"}
    assert pairing.unmet_floors("['ml_dtypes>=0.5.0', \"numpy >= 1.24\"]", pins) == {
        "ml-dtypes": "0.5.0"
    }


def tar_with(name, kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = kind, "elsewhere"
        tar.addfile(member, io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("name", ["jax/../../outside.py", "/outside.py"])
def test_an_archive_cannot_reach_outside_its_folder(name):
    with pytest.raises(BrokenRevision, match="outside its folder"):
        sources.read_tar(tar_with(name), "jax")


def test_links_in_an_archive_are_left_out():
    assert sources.read_tar(tar_with("jax/file.py"), "jax") == {"file.py": b""}
    assert sources.read_tar(tar_with("jax/link.py", tarfile.SYMTYPE), "jax") == {}


def test_an_archive_cannot_bring_bytecode():
    assert sources.read_tar(tar_with("jax/__pycache__/api.cpython-312.pyc"), "jax") == {}


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_UNPACKED_BYTES", "unpacks"), ("MAX_MEMBERS", "entries")]
)
def test_an_archive_over_a_limit_is_refused(monkeypatch, limit, message):
    monkeypatch.setattr(sources, limit, 0)
    with pytest.raises(BrokenRevision, match=message):
        sources.read_tar(gzip.compress(tar_with("jax/empty.py")), "jax")


def test_a_listing_or_a_download_over_the_limit_is_refused(publish, monkeypatch):
    publish("90.0.0", "2090-01-01T00:00:00Z", content=bytes(2000))
    monkeypatch.setattr(index, "MAX_DOWNLOAD_BYTES", 1000)
    (file,) = index.list_files("jax")
    with pytest.raises(JaxwatchError, match=r"tar\.gz is over the limit"):
        index.download(file, file.sha256)
    monkeypatch.setattr(index, "MAX_DOWNLOAD_BYTES", 10)
    with pytest.raises(JaxwatchError, match="listing of jax is over the limit"):
        index.list_files("jax")


def test_trees_share_the_bytecode_of_unchanged_files(monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    both = [
        trees.importable_tree({"p/same.py": b"a = 1", "p/other.py": text})
        for text in (b"b = 1", b"b = 2")
    ]
    inodes = {
        name: {(tree / f"p/__pycache__/{name}.cpython-312.pyc").stat().st_ino for tree in both}
        for name in ("same", "other")
    }
    assert (len(inodes["same"]), len(inodes["other"])) == (1, 2)

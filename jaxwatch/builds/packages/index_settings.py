"""Finds the package indexes that the user has given uv or pip, and how to reach them.

uv is handed these and none of the user's other settings, since an override or a cut-off date
would change what is measured.
"""

import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from jaxwatch.errors import JaxwatchError

Index = dict[str, Any]  # As one of uv's [[index]] tables: a url, and perhaps a name and more.

# It keeps the jaxlibs that are deleted from the public index.
JAX_INDEX = "https://us-python.pkg.dev/ml-oss-artifacts-published/jax/simple"
PUBLIC_INDEX = "https://pypi.org/simple/"
# How to reach an index, as opposed to what to take from it.
_KEPT_KEYS = (
    "native-tls",
    "system-certs",
    "allow-insecure-host",
    "keyring-provider",
    "index-strategy",
)
_KEPT_VARIABLES = re.compile(
    r"UV_(CACHE_DIR|LINK_MODE|OFFLINE|HTTP_\w+|CONCURRENT_\w+|PYTHON_INSTALL_\w+|FIND_LINKS"
    r"|INDEX_(STRATEGY|\w+_USERNAME|\w+_PASSWORD)|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST"
    r"|KEYRING_PROVIDER)"
)


def hide_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "***@", text)


def jax_index() -> str:
    return os.environ.get("JAXWATCH_JAX_INDEX") or JAX_INDEX


def certificate_bundle() -> str | None:
    return _pip_setting("cert") or os.environ.get("SSL_CERT_FILE")


def default_url() -> str:
    """Return the address of the public index, or of what the user has put in its place."""
    return _url_with_login(_default_index(()))


def urls() -> list[str]:
    """Return the indexes that can list a project's files, in the order in which to ask them."""
    listed = settings_for_uv()["index"]
    return [_url_with_login(index) for index in listed if index.get("format") != "flat"]


def settings_for_uv(declared: Sequence[Index] = (), only: str | None = None) -> dict[str, Any]:
    """Return the content of a uv.toml with the user's indexes, or with `only` that address.

    `declared` are the indexes of a script or a library, which come before those of any file.
    """
    files = list(_uv_settings())
    settings = {key: file[key] for file in reversed(files) for key in _KEPT_KEYS if key in file}
    named = " ".join(os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))
    known = [*map(_parsed, named.split()), *declared, *(i for file in files for i in file["index"])]
    of_uv = [index for index in known if not (index.get("default") or index.get("explicit"))]
    if only:
        asked = [{"url": only}]
    elif of_uv or not (of_pip := _extra_indexes_of_pip()):
        asked = [*of_uv, _default_index(declared)]  # The first that has a package decides.
    else:
        # pip takes the best version on any index. A tie goes to the default one, which has dates.
        asked = [_default_index(declared), *of_pip]
        settings["index-strategy"] = "unsafe-best-match"
    by_name: dict[str, Index] = {}
    for index in asked:
        by_name.setdefault(index.get("name") or index["url"], index | {"explicit": False})
    # uv asks its default index last.
    *others, last = (index | {"default": False} for index in by_name.values())
    return settings | {"index": [*others, last | {"default": True}]}


def variables_for_uv() -> dict[str, str]:
    """Return this process's environment, without those of uv's settings that do not apply."""
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("UV_") or _KEPT_VARIABLES.fullmatch(name)
    }
    return {"SSL_CERT_FILE": bundle, **kept} if (bundle := certificate_bundle()) else kept


def indexes_in(settings: Mapping[str, Any], folder: Path) -> list[Index]:
    """Return the indexes of a table of uv's settings, however it spells them.

    A relative path starts in the folder.
    """
    found = [*settings.get("index", [])]
    for table in (settings, settings.get("pip", {})):
        found += [{"url": url} for url in table.get("extra-index-url", [])]
        found += [{"url": table["index-url"], "default": True}] if "index-url" in table else []
    return [index | {"url": _absolute(index["url"], folder)} for index in found]


def _default_index(declared: Sequence[Index]) -> Index:
    if text := os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"):
        return _parsed(text)
    of_pip = {"url": _absolute(_pip_setting("index-url") or PUBLIC_INDEX, Path.cwd())}
    # A variable wins over a file.
    of_files = [] if os.environ.get("PIP_INDEX_URL") else [file["index"] for file in _uv_settings()]
    return next((i for each in (declared, *of_files) for i in each if i.get("default")), of_pip)


def _extra_indexes_of_pip() -> list[Index]:
    """Return them without any folder that does not exist, which pip passes over too."""
    listed = {"extra-index-url": (_pip_setting("extra-index-url") or "").split()}
    return [
        index
        for index in indexes_in(listed, Path.cwd())
        if not index["url"].startswith("file:") or path_of(index["url"]).exists()
    ]


def path_of(url: str) -> Path:
    """Return the path that a file: address stands for."""
    return Path(url2pathname(urlsplit(url).path))


def _absolute(url: str, folder: Path) -> str:
    return url if "://" in url else (folder / url.removeprefix("file:")).resolve().as_uri()


def _parsed(text: str) -> Index:
    """Read an index from one of uv's variables, which hold URL or NAME=URL."""
    if named := re.fullmatch(r"([\w.-]+)=(.*)", text):
        return {"name": named[1], "url": _absolute(named[2], Path.cwd())}
    return {"url": _absolute(text, Path.cwd())}


def _url_with_login(index: Index) -> str:
    """Add the login that uv would find in two variables, for jaxwatch's own requests."""
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.get("name", "")).upper()
    login = [
        quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")
    ]
    url: str = index["url"]
    return url.replace("://", f"://{':'.join(login)}@", 1) if any(login) else url


def _uv_settings() -> Iterator[dict[str, Any]]:
    """Yield the settings of the nearest project, then the user's, then the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        found = [_read_uv(Path(chosen))]
    elif os.environ.get("UV_NO_CONFIG"):
        found = []
    else:
        folders = (Path.cwd(), *Path.cwd().parents)
        paths = (folder / name for folder in folders for name in ("uv.toml", "pyproject.toml"))
        found = [next(filter(None, map(_read_uv, paths)), {})]
        found += map(_read_uv, (_config_home() / "uv/uv.toml", Path("/etc/uv/uv.toml")))
    yield from filter(None, found)


def _read_uv(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        if path.name == "pyproject.toml":
            settings = settings.get("tool", {}).get("uv", {})
        return settings and settings | {"index": indexes_in(settings, path.parent)}
    except OSError:
        return {}
    except (ValueError, KeyError, TypeError) as error:
        if path.name == "pyproject.toml":  # As uv does: it may be another project's.
            return {}
        raise JaxwatchError(f"Cannot read uv's settings in {path}: {error!r}") from None


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _pip_setting(name: str) -> str | None:
    if value := os.environ.get(f"PIP_{name.upper().replace('-', '_')}"):
        return value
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

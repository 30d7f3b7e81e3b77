"""The user's package indexes and their logins. No other setting of uv's or pip's applies."""

import configparser
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jaxwatch.errors import JaxwatchError

# It keeps the jaxlibs that are deleted from the public index.
JAX_INDEX = "https://us-python.pkg.dev/ml-oss-artifacts-published/jax/simple"
# How to reach an index, as opposed to what to take from it.
_CONNECTION_KEYS = ("native-tls", "system-certs", "allow-insecure-host", "keyring-provider")
_KEPT_VARIABLES = re.compile(
    r"UV_(CACHE_DIR|LINK_MODE|OFFLINE|HTTP_\w+|CONCURRENT_\w+|PYTHON_INSTALL_\w+|FIND_LINKS"
    r"|INDEX_STRATEGY|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|KEYRING_PROVIDER)"
)


def hide_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]+@", "***@", text)


def configured_url() -> str | None:
    """The index that the user gave uv or pip in place of the public one, if any."""
    for variable in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        if text := os.environ.get(variable):
            return _with_login(text)
    for settings in _uv_settings():
        listed = [_url_of(index) for index in settings.get("index", []) if index.get("default")]
        found = [*listed, settings.get("index-url"), settings.get("pip", {}).get("index-url")]
        if any(found):
            return str(next(filter(None, found)))
    return _pip_setting("index-url")


def urls() -> list[str]:
    """Every index, in the order in which uv asks them. The last is the default one."""
    named = " ".join(os.environ.get(name, "") for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))
    extra = list(map(_with_login, named.split()))
    for settings in _uv_settings():
        listed = settings.get("index", [])
        extra += [_url_of(i) for i in listed if not (i.get("default") or i.get("explicit"))]
        extra += settings.get("extra-index-url", [])
    return [*dict.fromkeys(extra), configured_url() or _public_index()]


def jax_index() -> str:
    return os.environ.get("JAXWATCH_JAX_INDEX") or JAX_INDEX


def certificate_bundle() -> str | None:
    return os.environ.get("PIP_CERT") or _pip_setting("cert") or os.environ.get("SSL_CERT_FILE")


def variables_for_uv(indexes: list[str]) -> dict[str, str]:
    """For a uv that reads no file of settings."""
    env = {
        k: v
        for k, v in os.environ.items()
        if not k.startswith("UV_") or _KEPT_VARIABLES.fullmatch(k)
    }
    for settings in _uv_settings():
        for key in settings.keys() & set(_CONNECTION_KEYS):
            words = settings[key] if isinstance(settings[key], list) else [settings[key]]
            name = f"UV_{key.removeprefix('allow-').upper().replace('-', '_')}"
            env.setdefault(name, " ".join(map(str, words)).lower())
    if bundle := certificate_bundle():
        env.setdefault("SSL_CERT_FILE", bundle)
    *extra, default = indexes
    return env | {"UV_DEFAULT_INDEX": default} | ({"UV_INDEX": " ".join(extra)} if extra else {})


def _public_index() -> str:
    import pypi_simple  # Takes a third of a second.

    return pypi_simple.PYPI_SIMPLE_ENDPOINT


def _url_of(index: dict[str, Any]) -> str:
    return _with_login(f"{index['name']}={index['url']}" if "name" in index else index["url"])


def _with_login(text: str) -> str:
    """uv allows NAME=URL, and finds the login of that name in two variables."""
    if not (named := re.fullmatch(r"([\w.-]+)=(.*)", text)):
        return text
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", named[1]).upper()
    login = [
        quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD")
    ]
    return named[2].replace("://", f"://{':'.join(login)}@", 1) if any(login) else named[2]


def _uv_settings() -> Iterator[dict[str, Any]]:
    """The nearest project's, then the user's, then the system's."""
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        yield _read_uv(Path(chosen))
    elif not os.environ.get("UV_NO_CONFIG"):
        folders = (Path.cwd(), *Path.cwd().parents)
        paths = (folder / name for folder in folders for name in ("uv.toml", "pyproject.toml"))
        yield next(filter(None, map(_read_uv, paths)), {})
        yield from map(_read_uv, (_config_home() / "uv/uv.toml", Path("/etc/uv/uv.toml")))


def _read_uv(path: Path) -> dict[str, Any]:
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError:
        return {}
    except ValueError as error:
        if path.name == "pyproject.toml":  # As uv does: it may be another project's.
            return {}
        raise JaxwatchError(f"Cannot read uv's settings in {path}: {error}") from None
    return (
        dict(settings.get("tool", {}).get("uv", {})) if path.name == "pyproject.toml" else settings
    )


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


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

"""The key that lets only its holders into a Dask cluster.

Dask runs whatever code reaches its ports. So the scheduler, the workers and the backfill all hold
one TLS key with its certificate, and each talks only to a peer that holds it too.
"""

import os
from datetime import UTC, datetime
from pathlib import Path

import dask.config
import distributed
import platformdirs
from cryptography import x509

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import scratch_folder

# No web pages, and none of Dask's watching of itself, which would take time from a measurement.
_QUIET: dict[str, object] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


def key_file() -> Path:
    return Path(platformdirs.user_config_dir("jaxwatch"), "cluster-key.pem")


def create_unless_valid() -> None:
    """Make a key that lasts a year, and that only this user can read."""
    path = key_file()
    if _has_own_certificates() or (path.exists() and not _has_expired(path)):
        return
    made = distributed.Security.temporary()
    with scratch_folder(path) as folder:
        (draft := folder / path.name).touch(mode=0o600)
        draft.write_text(made.tls_client_key + made.tls_client_cert)
        draft.replace(path)


def security() -> distributed.Security:
    """Return a client's TLS settings: those of Dask's own configuration, or else this key."""
    with dask.config.set(_settings()):
        return distributed.Security()


def variables_for_dask() -> dict[str, str]:
    """Return an environment in which `dask` speaks only TLS, and serves no web page."""
    return os.environ | {
        "DASK_" + name.upper().replace(".", "__").replace("-", "_"): repr(value)
        for name, value in (_settings() | _QUIET).items()
    }


def _settings() -> dict[str, object]:
    settings: dict[str, object] = {"distributed.comm.require-encryption": True}
    if _has_own_certificates():
        return settings
    if not (path := key_file()).exists() or _has_expired(path):
        raise JaxwatchError(
            f"The cluster's key, {path}, is missing or has expired. Start the scheduler with "
            "'jaxwatch dask scheduler', and copy that file here from its machine."
        )
    for name in ("ca-file", "scheduler.cert", "worker.cert", "client.cert"):
        settings[f"distributed.comm.tls.{name}"] = str(path)
    return settings


def _has_own_certificates() -> bool:
    return bool(dask.config.get("distributed.comm.tls.ca-file", None))


def _has_expired(path: Path) -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
    except ValueError:
        raise JaxwatchError(
            f"The cluster's key, {path}, is damaged. Copy it again from the scheduler's machine, "
            "or delete it there to get a new one."
        ) from None
    return certificate.not_valid_after_utc < datetime.now(UTC)

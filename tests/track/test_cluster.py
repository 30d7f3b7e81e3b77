"""A backfill on real Dask workers, on the loopback."""

import asyncio
import contextlib
import json
import subprocess
import time

import distributed
import psutil
import pytest
from long_history import SIZE, LongHistory, sizes
from projects import NOWHERE, Project

from jaxwatch.track import cluster_key

pytestmark = pytest.mark.slow
OTHER_ARCHITECTURE = "import platform; platform.machine = lambda: 'abacus'"


@contextlib.contextmanager
def started(command, folder, env):
    folder.mkdir(exist_ok=True)
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def probes_of(worker):
    with contextlib.suppress(psutil.NoSuchProcess):
        children = psutil.Process(worker.pid).children(recursive=True)
        return any("jaxwatch.probe.server" in child.cmdline() for child in children) and children


@pytest.fixture
def dask(tmp_path, project):
    """Starts Dask's processes in folders of their own, where no history of JAX is to be had."""
    local = ("--host", "127.0.0.1", "--scheduler-file", tmp_path / "scheduler.json")
    project.env["XDG_CONFIG_HOME"] = str(tmp_path / "config")
    with contextlib.ExitStack() as stack:

        def start(name, *command):
            command = ["jaxwatch", "dask", *command, *local]
            env = {**project.env, "JAXWATCH_JAX_REPO": f"{NOWHERE}/jax.git"}
            return stack.enter_context(started(command, tmp_path / name, env))

        start("scheduler", "scheduler", "--port", "0")
        wait_for((tmp_path / "scheduler.json").exists)
        yield start


def test_only_who_holds_the_key_gets_in(dask, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    address = json.loads(wait_for((tmp_path / "scheduler.json").read_text))["address"]
    assert address.startswith("tls://127.0.0.1:")
    assert cluster_key.key_file().stat().st_mode & 0o777 == 0o600

    async def identity(address, security):
        async with distributed.rpc(
            address, connection_args=security.get_connection_args("client"), timeout=1
        ) as scheduler:
            return await scheduler.identity()

    assert asyncio.run(identity(address, cluster_key.security()))["type"] == "Scheduler"
    stranger = distributed.Security.temporary()
    stranger.tls_ca_file = str(cluster_key.key_file())  # It trusts the scheduler, but is unknown.
    for attempt in ((address, stranger), (address.replace("tls", "tcp"), distributed.Security())):
        with pytest.raises((OSError, distributed.comm.core.FatalCommClosedError)):
            asyncio.run(identity(*attempt))


def test_a_worker_without_the_key_does_not_start(project, tmp_path):
    worker = ("jaxwatch", "dask", "worker", "tls://127.0.0.1:1")
    config = {"XDG_CONFIG_HOME": str(tmp_path)}
    assert "copy that file here" in project.run(*worker, status=2, **config)
    (tmp_path / "jaxwatch").mkdir()
    (tmp_path / "jaxwatch/cluster-key.pem").write_text("half a k")
    assert "is damaged" in project.run(*worker, status=2, **config)


def test_two_workers_of_which_one_is_killed_give_a_local_runs_values(project, dask, tmp_path):
    upstream = LongHistory(tmp_path)
    workers = [dask(name, "worker", "--no-nanny", "--nthreads", "4") for name in ("one", "two")]
    dask("odd", "worker", "--no-nanny", "--preload", OTHER_ARCHITECTURE + "\n")
    backfill = ["jaxwatch", "backfill", upstream.around("unrolled", 1), *SIZE]
    local = upstream.serve(Project(tmp_path, "local"))
    local.run(*backfill)
    for name in ("one", "two", "odd"):
        wait_for(lambda name=name: "Registered to" in (tmp_path / name / "log").read_text())

    command = [*backfill, "--scheduler", "../scheduler.json"]
    with started(command, project.root, upstream.serve(project).env) as client:
        busy, children = wait_for(
            lambda: next(((w, found) for w in workers if (found := probes_of(w))), None)
        )
        busy.kill()
        client.wait()
    output = (project.root / "log").read_text()
    assert client.returncode == 0, output
    assert "will be measured again" in output and "on abacus" in output
    assert f"{upstream.commits['unrolled'][:8]} <unrolled>" in output
    assert sizes(project) == sizes(local)
    assert len({path.parent for path in project.result_files()}) == 1
    wait_for(lambda: all(map(has_ended, children)))

"""A backfill on real Dask workers, on the loopback."""

import asyncio
import contextlib
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import distributed
import psutil
import pytest
from long_history import SIZE, LongHistory, sizes
from projects import Project, _users_settings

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
        time.sleep(0.2)
    return found


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def probes_of(worker):
    with contextlib.suppress(psutil.NoSuchProcess):
        children = psutil.Process(worker.pid).children(recursive=True)
        return (
            any("jaxwatch.probe.measuring.server" in child.cmdline() for child in children)
            and children
        )


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The folder of a scheduler, with its key under config/ and its scheduler.json."""
    folder = tmp_path_factory.mktemp("cluster")
    with dask(folder, "scheduler", "scheduler", "--port", "0"):
        wait_for((folder / "scheduler.json").exists)
        yield folder


def dask(cluster, name, *command):
    """Starts one of Dask's processes in a folder of its own, with no history of JAX to be had."""
    local = ("--host", "127.0.0.1", "--scheduler-file", cluster / "scheduler.json")
    env = {**_users_settings(), "HOME": str(cluster), "XDG_CONFIG_HOME": str(cluster / "config")}
    return started(["jaxwatch", "dask", *command, *local], cluster / name, env)


def test_only_who_holds_the_key_gets_in(cluster, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(cluster / "config"))
    address = json.loads(wait_for((cluster / "scheduler.json").read_text))["address"]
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


def with_polyval_alone(project):
    """Each bundle's suite is read anew, so the other benchmarks would only take time."""
    for path in project.root.glob("benchmarks/[!_]*.py"):
        if path.stem != "polyval":
            path.unlink()
    return project


@pytest.mark.long
def test_two_workers_of_which_one_is_killed_give_a_local_runs_values(project, cluster, tmp_path):
    upstream = LongHistory(tmp_path)
    backfill = ["jaxwatch", "backfill", upstream.around("unrolled", 1), *SIZE]
    local = upstream.serve(with_polyval_alone(Project(tmp_path, "local")))

    def kill_the_first_that_measures():
        busy, children = wait_for(
            lambda: next(((w, found) for w in (one, two) if (found := probes_of(w))), None)
        )
        busy.kill()
        return children

    with (
        dask(cluster, "one", "worker", "--no-nanny", "--nthreads", "4") as one,
        dask(cluster, "two", "worker", "--no-nanny", "--nthreads", "4") as two,
        dask(cluster, "odd", "worker", "--no-nanny", "--preload", OTHER_ARCHITECTURE + "\n"),
        ThreadPoolExecutor() as threads,
    ):
        local.run(*backfill)
        for name in ("one", "two", "odd"):
            wait_for(lambda name=name: "Registered to" in (cluster / name / "log").read_text())
        killed = threads.submit(kill_the_first_that_measures)
        output = upstream.serve(with_polyval_alone(project)).run(
            *backfill,
            *("--scheduler", cluster / "scheduler.json"),
            XDG_CONFIG_HOME=str(cluster / "config"),
        )
    assert "will be measured again" in output and "on abacus" in output
    assert "can run code on this cluster" not in output
    assert f"{upstream.commits['unrolled'][:8]} <unrolled>" in output
    assert sizes(project) == sizes(local)
    assert len({path.parent for path in project.result_files()}) == 1
    wait_for(lambda: all(map(has_ended, killed.result())))

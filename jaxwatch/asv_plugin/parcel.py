"""All that a worker needs for one order, since it shares no disk with the project.

A parcel holds the suite with its cases, scan_impls, jaxwatch itself and the commits. Unpacked,
it is a small project, in which `python -m jaxwatch.asv_plugin.parcel` carries out the order.
"""

import io
import json
import os
import tarfile
import threading
from pathlib import Path
from typing import Any

from asv.benchmarks import Benchmarks

from jaxwatch.asv_plugin import machine, orders, project
from jaxwatch.asv_plugin.commands import measuring_alone
from jaxwatch.asv_plugin.orders import ORDER_JSON, Order
from jaxwatch.asv_plugin.start import asv_project
from jaxwatch.builds import sources
from jaxwatch.builds.git import Git
from jaxwatch.builds.revisions import Line
from jaxwatch.builds.variants import MEASURED_PATHS
from jaxwatch.errors import JaxwatchError

# Settings that say what is measured. Those that say where things lie stay the worker's own.
_FORWARDED = ("JAXWATCH_BACKEND", "JAXWATCH_MEMORY_LIMIT")
_STORES = {Line.UPSTREAM: "upstream.git", Line.PROJECT: ".git"}


class Packer:
    """Reads the code once, so that an edit cannot split a run."""

    def __init__(self, conf: Any, benchmarks: Benchmarks) -> None:
        suite = Path(conf.benchmark_dir).resolve()
        folders = {
            suite.name: suite,
            "scan_impls": project.environments(conf).working_code / "scan_impls",
            "cases": project.history().root / "cases",
            "jaxwatch": Path(__file__).parents[1],
        }
        self._files: dict[str, bytes] = {}
        for name, folder in folders.items():
            self._files |= sources.inside(name, sources.read_folder(folder))
        settings = {**vars(conf), "version": 1, "benchmark_dir": suite.name}
        settings |= {"results_dir": "results", "env_dir": ".asv/env"}
        variables = {name: os.environ.get(name, "") for name in _FORWARDED}
        for name, data in (
            ("asv.conf.json", settings),
            ("benchmarks.json", list(benchmarks.values())),
            ("variables.json", variables),
        ):
            self._files[name] = json.dumps(data).encode()

    def pack(self, order: Order) -> bytes:
        files = {**self._files, "order.json": ORDER_JSON.dump_json(order)}
        for revision in map(project.history().resolve, order.commits):
            if paths := MEASURED_PATHS.get(revision.line):  # A release comes from the index.
                git = project.history().git(revision.line)
                files[f"{revision.line.name}-{revision.commit}.pack"] = git.pack(
                    revision.commit, paths
                )
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        return buffer.getvalue()


def _carry_out_here() -> None:
    os.environ.update(json.loads(Path("variables.json").read_bytes()))
    os.environ["JAXWATCH_JAX_REPO"] = str(Path(_STORES[Line.UPSTREAM]).resolve())
    order = ORDER_JSON.validate_json(Path("order.json").read_bytes())
    with asv_project() as conf, measuring_alone():
        if machine.summary(order.machine) != machine.summary(machine.hardware()):
            raise JaxwatchError(f"This is not the hardware of '{order.machine['machine']}'.")
        for line, folder in _STORES.items():
            Path(folder).mkdir()
            git = Git(Path(folder))
            git.init_bare()
            for pack in Path().glob(f"{line.name}-*.pack"):
                git.unpack(pack.stem.partition("-")[2], pack.read_bytes())
        history = project.history()
        history.upstream.fetch("main")  # Takes up the store. Nothing is fetched from a folder.
        if not all(map(history.find, order.commits)):
            history.catalog.refresh()
        benchmarks = Benchmarks(conf, json.loads(Path("benchmarks.json").read_bytes()))
        orders.carry_out(conf, benchmarks, order)


def _end_with_the_worker() -> None:
    os.read(0, 1)  # The worker holds the other end of this pipe, and never writes.
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_the_worker, daemon=True).start()
    _carry_out_here()

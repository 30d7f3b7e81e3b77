"""Spreads a backfill's assignments over a Dask cluster.

Each assignment goes to one idle worker by name. Dask's own retry would hand it to any worker,
beside whatever that worker is timing.
"""

import contextlib
import json
import logging
import time
import uuid
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import distributed

from jaxwatch.errors import JaxwatchError
from jaxwatch.project import Project
from jaxwatch.store.merge import Merger
from jaxwatch.track import cluster_key, machines, worker
from jaxwatch.track.assignments import Assignment
from jaxwatch.track.bundle import Bundler

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
POLL_SECONDS = 0.25
MOST_LOSSES = 3  # Of workers on one assignment. Then it may be the assignment that kills them.


@contextlib.contextmanager
def open_cluster(address: str, project: Project, prefix: str) -> Iterator["Cluster"]:
    """Connect to a scheduler, by its address or its scheduler file, and wait for a worker."""
    for name in ("distributed", "distributed.client"):  # They log tracebacks of what is handled.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        if Path(address).is_file():
            address = json.loads(Path(address).read_bytes())["address"]
        # A client that fails on the address's spelling hangs when it is collected.
        distributed.comm.get_address_host_port(address)
        is_encrypted = address.startswith(("tls://", "wss://"))
        security = cluster_key.security() if is_encrypted else None
        client = distributed.Client(
            address, security=security, timeout=CONNECT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise JaxwatchError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with 'jaxwatch dask "
            "scheduler', and give the tls:// address that it prints, or its --scheduler-file. "
            f"{cluster_key.key_file()} must be the same here as on its machine."
        ) from None
    if not is_encrypted:
        log.warning(
            "Anyone who reaches %s can run code on this cluster. Start it with 'jaxwatch dask', "
            "which lets in only those who hold its key.",
            address,
        )
    with client:
        yield Cluster(client, project, prefix)


class Cluster:
    """The workers of one architecture, and what each is measuring."""

    def __init__(self, client: Any, project: Project, prefix: str) -> None:
        self._client, self._prefix, self._store = client, prefix, project.store
        self._bundler = Bundler(project)
        self._merger = Merger(project.store, project.suite.benchmarks)
        self._present: dict[str, machines.Description | None] = {}  # None: it cannot be used.
        self._hosts: dict[str, str] = {}
        self._busy: dict[str, tuple[Assignment, Any]] = {}
        self._waiting: deque[Assignment] = deque()
        self._losses: Counter[int] = Counter()
        self._is_waiting = False
        self.machine: machines.Description = {}
        while not self._look_around():
            time.sleep(POLL_SECONDS)
        self.machine = self._choose_architecture()
        for address in self._present:
            self._warn_of_other_architecture(address)

    def has_room(self) -> bool:
        return len(self._idle()) > len(self._waiting)

    def is_measuring(self) -> bool:
        return bool(self._busy)

    def start(self, assignment: Assignment) -> None:
        self._waiting.append(assignment)
        self._hand_out()

    def collect(self) -> list[Assignment]:
        """Store what the workers have finished, hand out more, and return the ended assignments."""
        time.sleep(POLL_SECONDS)
        self._look_around()
        ended = []
        for address, (assignment, future) in list(self._busy.items()):
            if address in self._present and not future.done():
                continue
            del self._busy[address]
            if self._take_in(address, assignment, future):
                ended.append(assignment)
            else:
                self._retry(address, assignment)
            future.release()
        self._hand_out()
        return ended

    def _look_around(self) -> bool:
        """Note which workers a batch queue has granted or ended. Return whether any is usable."""
        try:
            addresses = list(self._client.nthreads())
        except Exception as error:  # Dask raises many kinds, and the bare Exception.
            raise JaxwatchError(
                f"The Dask scheduler is gone ({error}). Nothing stored is lost. Start it again, "
                "and run the same command."
            ) from None
        known, self._present = self._present, {}
        for address in addresses:
            self._present[address] = known[address] if address in known else self._greet(address)
            if address not in known and self.machine:
                self._warn_of_other_architecture(address)
        if self._present and not any(self._present.values()):
            raise JaxwatchError("No worker can measure. Their reasons are further up.")
        has_workers = bool(self._usable() if self.machine else self._present)
        if not (has_workers or self._is_waiting):
            log.warning("Waiting for a worker. Start one with 'jaxwatch dask worker'.")
        self._is_waiting = not has_workers
        return has_workers

    def _greet(self, address: str) -> machines.Description | None:
        try:
            host, hardware = self._client.run(worker.describe, workers=[address])[address]
        except Exception as error:  # Whatever the worker raised.
            log.warning(
                "The worker %s is not used: %r. Is jaxwatch installed there?", address, error
            )
            return None
        if self._hosts.get(host, address) in self._present.keys() - {address}:
            log.warning("Several workers run on %s. They disturb each other's timings.", host)
        self._hosts[host] = address
        return machines.named_after(hardware, self._prefix)

    def _choose_architecture(self) -> machines.Description:
        """Return a worker's hardware that has results, so that a run resumes, or the commonest."""
        offers = sorted(filter(None, self._present.values()), key=lambda offer: offer["machine"])
        counts, known = Counter(offer["arch"] for offer in offers), self._store.machines()
        return max(offers, key=lambda offer: (offer["machine"] in known, counts[offer["arch"]]))

    def _warn_of_other_architecture(self, address: str) -> None:
        if (described := self._present[address]) and address not in self._usable():
            log.warning(
                "The worker %s is not used: it is %s, and this history is of %s.",
                *(address, machines.summary(described), self.machine["arch"]),
            )

    def _usable(self) -> list[str]:
        wanted = self.machine["arch"]
        return [address for address, it in self._present.items() if it and it["arch"] == wanted]

    def _idle(self) -> list[str]:
        return [address for address in self._usable() if address not in self._busy]

    def _hand_out(self) -> None:
        for address in self._idle()[: len(self._waiting)]:
            assignment = replace(self._waiting.popleft(), machine=self._present[address] or {})
            self._store.save_machine(assignment.machine)
            key = f"jaxwatch-{assignment.commits[0][:8]}-{uuid.uuid4().hex}"
            bundle = self._bundler.pack(assignment)
            future = self._client.submit(worker.run_bundle, bundle, key=key, workers=[address])
            self._busy[address] = assignment, future

    def _take_in(self, address: str, assignment: Assignment, future: Any) -> bool:
        if address not in self._present:
            return False
        try:
            files = future.result(timeout=CONNECT_SECONDS)
        except (JaxwatchError, OSError) as error:
            if not isinstance(error, TimeoutError):  # Then it was lost just now.
                log.warning("The worker %s is not used any more: %s", address, error)
                self._present[address] = None
            return False
        except (distributed.KilledWorker, distributed.CancelledError):
            return False
        for name, content in files.items():
            self._merger.add_file(
                assignment.machine["machine"], name, content, f"{name} from {address}"
            )
        while self._merger.problems:
            log.warning("%s", self._merger.problems.pop(0))
        return True

    def _retry(self, address: str, assignment: Assignment) -> None:
        commit = assignment.commits[0][:8]
        if address not in self._present or self._present[address]:
            self._losses[assignment.number] += 1
            log.warning("The worker %s was lost. %s will be measured again.", address, commit)
        if self._losses[assignment.number] >= MOST_LOSSES:
            raise JaxwatchError(
                f"{MOST_LOSSES} workers were lost while they measured {commit}. See their logs, "
                "and give them more memory or time. The same command goes on from here."
            )
        self._waiting.appendleft(assignment)

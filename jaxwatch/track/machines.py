"""This machine's description, without asv's questions, and never under other hardware's name.

asv knows a machine by its name and by what was once typed in about it. A resized virtual machine,
or another node that shares the home folder, would continue the old series.
"""

import functools
import logging
import os
import platform
import re
import shutil
import sys
from pathlib import Path

from asv.machine import Machine, MachineCollection
from asv.util import UserError

from jaxwatch.errors import JaxwatchError
from jaxwatch.files import scratch_folder, short_digest
from jaxwatch.project import Project
from jaxwatch.store.formats import is_plain_name

log = logging.getLogger(__name__)

Description = dict[str, str]  # As in machine.json.


def described(name: str | None, register: bool = False) -> Description:
    """Return what asv knows by this name or this host's, or else its default description.

    Register only this machine: asv takes a lone entry in the home folder for its own.
    """
    name = checked_name(name or Machine.get_unique_machine_name())
    try:
        return dict(MachineCollection.load(name))
    except UserError:
        defaults = {**Machine.get_defaults(), "machine": name}
        if register:
            _register(name, defaults)
        return defaults


def register_unsteady(name: str) -> None:
    """Register a name for whatever hardware a run gets. Each comparison notes the real one."""
    known = {"machine": name, "os": platform.system(), "arch": platform.machine()}
    _register(name, known | dict.fromkeys(("cpu", "num_cpu", "ram"), "various"))


def _register(name: str, description: Description) -> None:
    """Have asv edit a copy of its file, since it writes in place and a full disk would empty it."""
    path = Path(MachineCollection.get_machine_file_path()).resolve()
    with scratch_folder(path) as folder:
        draft = folder / path.name
        if path.exists():
            shutil.copy(path, draft)
        MachineCollection.save(name, description, _path=str(draft))
        draft.replace(path)


def own(project: Project, name: str | None = None) -> Description:
    """Return the machine of that name, or else the one under which this hardware's results go."""
    found = described(name, register=not name)
    if not name and other_hardware(project, found):
        return named_after(hardware(), found["machine"])
    return found


def claim(project: Project, name: str | None) -> Description:
    """Return the description under which this machine may store results, and note its hardware."""
    found = own(project, name)
    if other := other_hardware(project, found):
        raise JaxwatchError(
            f"The results of '{found['machine']}' were measured on {other}, and this is "
            f"{summary(hardware())}. Choose another name with --machine."
        )
    if found["machine"] != described(name, register=True)["machine"]:
        message = "Other hardware has results under this machine's name. Storing as '%s'."
        log.warning(message, found["machine"])
    if project.is_steady(found["machine"]) and not project.store.hardware(found["machine"]):
        project.store.save_hardware(found["machine"], summary(hardware()))
    return found


def other_hardware(project: Project, machine: Description) -> str | None:
    """Return what a machine's results were measured on, or None if that is this hardware."""
    if not project.is_steady(name := machine["machine"]):
        return None
    if noted := project.store.hardware(name):
        return None if noted == summary(hardware()) else noted
    stored = project.store.machine(name) or {}  # As in results that were copied here.
    if any(stored.get(key, machine.get(key)) != machine.get(key) for key in ("cpu", "num_cpu")):
        return f"{stored.get('cpu')} ({stored.get('num_cpu')} cores)"
    return None


@functools.cache
def hardware() -> Description:
    """Describe this hardware by what equal machines share, and an update of the kernel keeps."""
    found = Machine.get_defaults()
    # The kernel keeps a varying part of the memory for itself.
    ram = f"{int(found['ram']) / 2**30:.0f}GB" if found["ram"].isdigit() else "unknown"
    if sys.platform == "linux":  # A batch queue may grant only some cores, and XLA uses those.
        found["num_cpu"] = str(len(os.sched_getaffinity(0)))
        found["cpu"] = with_generation(found["cpu"], Path("/proc/cpuinfo").read_text())
    if cards := _graphics_cards():
        found["cpu"] += f" with {', '.join(cards)}"
    kept = {key: found[key] for key in ("arch", "cpu", "num_cpu")}
    return {"os": platform.system(), **kept, "ram": ram}


def with_generation(cpu: str, cpuinfo: str) -> str:
    """Adds a processor's numbers, since a virtual machine may call every generation "AMD EPYC"."""
    fields = re.findall(r"(?im)^(?:cpu )?(family|model|implementer|part)\s*: (\w+)$", cpuinfo)
    numbers = ", ".join(" ".join(field) for field in dict.fromkeys(fields))
    return f"{cpu} [{numbers}]".strip() if numbers else cpu


def _graphics_cards() -> list[str]:
    texts = [path.read_text() for path in Path("/proc/driver/nvidia/gpus").glob("*/information")]
    return sorted({name for text in texts for name in re.findall(r"(?m)^Model:\s*(.*\S)", text)})


def summary(machine: Description) -> str:
    return "{cpu} ({num_cpu} cores, {ram}, {os} on {arch})".format_map(machine)


def named_after(machine: Description, prefix: str) -> Description:
    """Name a machine after its hardware, so that equal hardware gets one name anywhere."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"\(\w+\)|\[.*?\]|@.*", "", machine["cpu"].lower()))
    name = "-".join([prefix, *words[:4], short_digest(summary(machine))[:6]])
    return {**machine, "machine": checked_name(name)}


def checked_name(name: str) -> str:
    if not is_plain_name(name):
        raise JaxwatchError(
            f"'{name}' cannot name a machine, because it cannot name a folder of results. "
            "Use up to 128 characters, with no slash, no dot at the start and no .json."
        )
    return name

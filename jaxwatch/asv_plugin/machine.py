"""This machine's description, without asv's questions, and never under other hardware's name.

asv knows a machine by its name and by what was once typed in about it. A resized virtual machine,
or another node that shares the home folder, would continue the old series.
"""

import functools
import logging
import os
import platform
import re
import sys
from pathlib import Path
from typing import Any

from asv import machine, util
from asv.config import Config

from jaxwatch.asv_plugin import result_files
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import short_digest, write_whole

log = logging.getLogger(__name__)

Description = dict[str, str]

HARDWARE_FILE = "hardware.txt"  # asv would take a .json file for a result.
_load_as_asv_does = machine.Machine.load
# Not kept in the home folder: a second entry there changes which one asv takes by default.
_named_after_hardware: dict[str, Description] = {}


def load(machine_name: str | None = None, interactive: bool = False, **options: Any) -> Any:
    """An unknown machine gets the answers that `asv machine --yes` would give."""
    name = machine_name or machine.Machine.get_unique_machine_name()
    if name in _named_after_hardware:
        loaded = machine.Machine()
        vars(loaded).update(_named_after_hardware[name])
        return loaded
    _check_name(name)
    try:
        machine.MachineCollection.load(name, _path=options.get("_path"))
    except util.UserError:
        if interactive:
            described = {**machine.Machine.get_defaults(), "machine": name}
            machine.MachineCollection.save(name, described, _path=options.get("_path"))
        elif options.keys() & dict(machine.Machine.fields).keys():
            # `asv machine` passes on only the answers that differ from their defaults.
            options = {**machine.Machine.get_defaults(), **options}
    return _load_as_asv_does(machine_name=machine_name, **options)


def resolve_name(machine_name: str | None, conf: Any = None) -> str:
    """The name that was given, or else the one under which this machine's results go."""
    if machine_name:
        # Not registered: it may be another machine's, and asv takes a lone entry for its own.
        _check_name(machine_name)
        return _as_described_here(machine_name)["machine"]
    name = str(load(interactive=True).machine)
    if _other_hardware(conf or Config.load(), name):
        return named_after(hardware(), name)["machine"]
    return name


def claim(conf: Any, machine_name: str | None) -> Description:
    """The description under which this machine may store results."""
    name = resolve_name(machine_name, conf)
    require_same_hardware(conf, name)
    if machine_name is None and name in _named_after_hardware:
        log.warning("Other hardware has results under this machine's name. Storing as '%s'.", name)
    note = Path(conf.results_dir, name, HARDWARE_FILE)
    if not note.exists() and not is_unsteady(conf, name):
        write_whole(note, summary(hardware()) + "\n")
    return dict(vars(load(name, interactive=True)))


def require_same_hardware(
    conf: Any, name: str, remedy: str = "Choose another name with --machine."
) -> None:
    if other := _other_hardware(conf, name):
        raise JaxwatchError(
            f"The results of '{name}' were measured on {other}, and this is {summary(hardware())}. "
            f"One series cannot hold both. {remedy}"
        )


def stand_in_for(conf: Any, name: str) -> str | None:
    """This hardware, if the machine's results come from another."""
    return summary(hardware()) if _other_hardware(conf, name) else None


def own_among_several(conf: Any) -> str | None:
    """This machine's name, if it has results beside others', such as the committed record's."""
    names = [path.parent.name for path in Path(conf.results_dir).glob("*/machine.json")]
    if len(names) > 1 and (own := resolve_name(None, conf)) in names:
        log.info("These are the results of '%s'. --machine chooses another's.", own)
        return own
    return None


@functools.cache
def hardware() -> Description:
    """What is the same on equal machines, and after an update of the kernel."""
    found = machine.Machine.get_defaults()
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
    """A virtual machine may call every generation "AMD EPYC", and Linux on Arm names none."""
    fields = re.findall(r"(?im)^(?:cpu )?(family|model|implementer|part)\s*: (\w+)$", cpuinfo)
    numbers = ", ".join(" ".join(field) for field in dict.fromkeys(fields))
    return f"{cpu} [{numbers}]".strip() if numbers else cpu


def _graphics_cards() -> list[str]:
    texts = [path.read_text() for path in Path("/proc/driver/nvidia/gpus").glob("*/information")]
    return sorted({name for text in texts for name in re.findall(r"(?m)^Model:\s*(.*\S)", text)})


def summary(described: Description) -> str:
    return "{cpu} ({num_cpu} cores, {ram}, {os} on {arch})".format_map(described)


def named_after(described: Description, prefix: str) -> Description:
    """Equal hardware gets one name wherever it stands, and any other hardware another."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"\(\w+\)|\[.*?\]|@.*", "", described["cpu"].lower()))
    name = "-".join([prefix, *words[:4], short_digest(summary(described))[:6]])
    _check_name(name)
    return _named_after_hardware.setdefault(name, {**described, "machine": name})


def _other_hardware(conf: Any, name: str) -> str | None:
    note = Path(conf.results_dir, name, HARDWARE_FILE)
    if is_unsteady(conf, name):
        return None
    if note.exists():
        noted = note.read_text("utf-8-sig", "replace").strip()
        return None if noted == summary(hardware()) else noted
    if (path := note.with_name("machine.json")).exists():  # As in results that were copied here.
        stored, own = result_files.load_json(str(path)), _as_described_here(name)
        if any(stored.get(key, own.get(key)) != own.get(key) for key in ("cpu", "num_cpu")):
            return f"{stored.get('cpu')} ({stored.get('num_cpu')} cores)"
    return None


def _as_described_here(name: str) -> Description:
    try:
        return dict(_named_after_hardware.get(name) or machine.MachineCollection.load(name))
    except util.UserError:
        return {**machine.Machine.get_defaults(), "machine": name}


def is_unsteady(conf: Any, name: str) -> bool:
    """Declared to change from run to run. Only paired timings count there."""
    declared = getattr(conf, "unsteady_machines", [])
    return any(name == each or name.startswith(f"{each}-") for each in declared)  # With hardware.


def _check_name(name: str) -> None:
    if not result_files.is_plain_name(name):
        raise JaxwatchError(
            f"'{name}' cannot name a machine, because it cannot name a folder of results. "
            "Use up to 128 characters, with no slash, no dot at the start and no .json."
        )

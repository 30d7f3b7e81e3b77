"""This machine's description, without asv's questions."""

from typing import Any

from asv import machine, util

_load_as_asv_does = machine.Machine.load


def load(machine_name: str | None = None, interactive: bool = False, **options: Any) -> Any:
    """An unknown machine gets the answers that `asv machine --yes` would give."""
    name = machine_name or machine.Machine.get_unique_machine_name()
    try:
        machine.MachineCollection.load(name, _path=options.get("_path"))
    except util.UserError:
        if interactive:
            described = {**machine.Machine.get_defaults(), "machine": name}
            machine.MachineCollection.save(name, described, _path=options.get("_path"))
    return _load_as_asv_does(machine_name=machine_name, **options)


def resolve_name(machine_name: str | None) -> str:
    return str(load(machine_name, interactive=True).machine)

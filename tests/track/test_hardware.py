"""What tells one machine's hardware from another's."""

import pytest

from jaxwatch.track.machines import hardware, named_after, with_generation

X86 = "processor\t: {core}\ncpu family\t: {family}\nmodel\t\t: 17\nmodel name\t: AMD EPYC\n\n"
ARM = "processor\t: 0\nCPU implementer\t: 0x41\nCPU architecture: 8\nCPU part\t: 0xd0c\n"


def two_cores(family):
    return "".join(X86.format(core=core, family=family) for core in range(2))


@pytest.mark.parametrize(
    ("name", "cpuinfo", "described"),
    [
        ("AMD EPYC", two_cores(25), "AMD EPYC [family 25, model 17]"),
        ("", ARM, "[implementer 0x41, part 0xd0c]"),
        ("POWER9", "processor\t: 0\n", "POWER9"),
    ],
)
def test_a_processor_is_described_with_its_numbers(name, cpuinfo, described):
    assert with_generation(name, cpuinfo) == described


def test_two_generations_that_share_a_name_get_two_machine_names():
    older, newer = (
        named_after({**hardware(), "cpu": with_generation("AMD EPYC", two_cores(family))}, "pool")
        for family in (25, 26)
    )
    assert older["machine"] != newer["machine"]
    assert older["machine"][:-6] == newer["machine"][:-6] == "pool-amd-epyc-"

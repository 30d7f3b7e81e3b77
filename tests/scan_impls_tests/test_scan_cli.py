import re
import subprocess
import sys

import numpy as np
import pytest

from scan_impls import IMPLEMENTATIONS
from scan_impls.__main__ import main


@pytest.mark.parametrize("name", IMPLEMENTATIONS)
def test_every_scan_prints_the_returns(capsys, name):
    main(["--scan", name, "--steps", "2", "--show_output"])
    printed = re.search(r"output: \[(.*)\]", capsys.readouterr().out)[1]
    rng = np.random.default_rng(0)
    rewards, discounts = rng.standard_normal(2, np.float32), rng.random(2, np.float32)
    expected = [rewards[0] + discounts[0] * rewards[1], rewards[1]]
    assert [float(number) for number in printed.split()] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("flag", "sign"),
    [("--show_lowered", "func.func"), ("--show_output", "output:"), ("--compile", "compiled HLO:")],
)
def test_switches(capsys, flag, sign):
    for arguments, shown in ([], False), ([flag], True), ([flag, "1"], True), ([flag, "0"], False):
        main([*arguments, "--steps", "0"])
        assert (sign in capsys.readouterr().out) == shown


def test_the_size_is_that_of_the_text(capsys):
    main(["--steps", "3", "--scan", "v1", "--show_lowered"])
    text, size = re.search(
        r"\n(.*)\nlowered text: ([\d,]+)", capsys.readouterr().out, re.S
    ).groups()
    assert int(size.replace(",", "")) == len(text)


@pytest.mark.parametrize(
    "arguments",
    ["--steps=-1", "--steps=1e3", "--steps=99999999999", "--scan=v3", "--compile=yes", "--fast"],
)
def test_bad_input_is_named(capsys, arguments):
    with pytest.raises(SystemExit) as caught:
        main([arguments])
    assert caught.value.code == 2
    assert arguments.split("=")[-1] in capsys.readouterr().err.splitlines()[-1]


def test_a_reader_may_close_the_pipe_early():
    command = [sys.executable, "-m", "scan_impls", "--steps", "400", "--scan=v1", "--show_lowered"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"scan: v1, steps: 400")
        process.stdout.close()
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 0

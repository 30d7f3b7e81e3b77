"""Smaller versions of a file, and the ending that lets one run alone."""

import ast

import pytest
from projects import ROOT

from jaxwatch.probe import case_text
from jaxwatch.probe.subjects import CaseFile
from jaxwatch.workloads import reductions, standalone

FILES = sorted([*ROOT.glob("examples/*.py"), *ROOT.glob("benchmarks/known_cases/*.py")])
PASSES = (
    reductions.without_outputs,
    reductions.without_statements,
    reductions.without_arguments,
    reductions.with_smaller_sizes,
)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_version_is_python_and_the_original_stays_as_it_is(path):
    tree = ast.parse(path.read_text())
    before = ast.dump(tree)
    smaller = [ast.unparse(ast.fix_missing_locations(t)) for each in PASSES for t in each(tree)]
    assert smaller and ast.dump(tree) == before
    assert before not in [ast.dump(ast.parse(text)) for text in smaller]


def test_what_nothing_reads_goes_with_its_imports():
    tree = ast.parse("import a, b\nx = a.f()\ny = x\nJIT = False\ndef build():\n return b")
    left = ast.unparse(reductions.without_dead_code(tree))
    assert left == "import b\nJIT = False\n\ndef build():\n    return b"


def test_a_variable_becomes_an_argument():
    tree = ast.parse("def build():\n def f(x):\n  y = g(x)\n  return h(y)\n return f, (1,)")
    first = next(reductions.with_inputs(tree, {("f", "y"): ([3], "int32")}))
    text = ast.unparse(reductions.without_dead_code(ast.fix_missing_locations(first)))
    assert "def f(x, y):" in text and "(1, jnp.ones((3,), 'int32'))" in text and "g(" not in text


def test_a_standalone_file_is_a_case_of_one_size(tmp_path):
    path = tmp_path / "case.py"
    path.write_text("SIZES = [1, 5]\ndef build(size):\n    return abs, (size,)\n")
    code = ast.unparse(standalone.code_of(CaseFile(str(path), (5,))))
    text = standalone.with_ending(code, "run_time")
    assert "def build(size=5)" in text and "SIZES" not in text
    assert case_text.is_case_file(ast.parse(text))

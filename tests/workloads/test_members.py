"""What a name on the command line selects, and what a library's repository is found to have."""

import pytest
from projects import git

from jaxwatch.cli.existing_tests import entries_for
from jaxwatch.files import write_whole
from jaxwatch.probe.members import AsvClasses, GoogleBenchmarks, Pytest
from jaxwatch.workloads import members, modules, tracked_members
from jaxwatch.workloads.suite import series_of

TEST = "def test_x(): pass\n"
BENCHMARK = "def test_x(benchmark): pass\n"
ASV = "class Suite:\n    def time_x(self): pass\n"


@pytest.mark.parametrize(
    ("name", "code", "kind"),
    [
        ("test_x.py", TEST, Pytest),
        ("x_test.py", f"{TEST}if __name__ == '__main__': absltest.main()", Pytest),
        ("bench_x.py", f"jax.config.update('a', 1)\n{BENCHMARK}", Pytest),
        ("api.py", "import google_benchmark", GoogleBenchmarks),
        ("suite.py", ASV, AsvClasses),
        ("test_speed.py", "print(1)", None),
        ("test_speed.py", f"{TEST}test_x()", None),
        ("train.py", "def test_step(): pass\nfor epoch in range(2): pass", None),
        ("train.py", "def time_it(f): pass\nseconds = time_it(abs)", None),
        ("case.py", f"{TEST}def build(): pass", None),
    ],
)
def test_a_script_is_told_from_tests_and_benchmarks(tmp_path, name, code, kind):
    write_whole(tmp_path / name, code)
    assert members.kind_of(tmp_path / name) is kind


def test_a_benchmarks_name_selects_its_parameters_and_no_longer_name(tmp_path):
    write_whole(tmp_path / "api.py", "import google_benchmark")
    named = members.collection_named("api.py::jit", [], tmp_path)
    assert [n for n in ("jit", "jit/8", "jit_big", "pjit") if named.selects(n)] == ["jit", "jit/8"]
    matched = members.collection_named("api.py", ["--benchmark_filter=^p", "-v"], tmp_path)
    assert (matched.selects("pjit"), matched.selects("jit")) == (True, False)
    assert matched.arguments == ("-v",)


def test_modules_are_found_by_name_and_by_file(tmp_path):
    write_whole(tmp_path / "src/pkg/__init__.py", "")
    write_whole(train := tmp_path / "src/pkg/train.py", "from . import model")
    write_whole(alone := tmp_path / "src/pkg/alone.py", "import model")
    assert modules.module_named("pkg.train", tmp_path) == modules.module_in(train, tmp_path, ())
    assert modules.module_in(train, tmp_path, ()).name == "pkg.train"
    assert modules.module_in(alone, tmp_path, ()) is None
    assert modules.module_named("pkg.absent", tmp_path) is None


def test_init_finds_benchmarks_first_and_then_each_folder_of_tests(tmp_path):
    files = {
        "tests/unit/test_a.py": TEST,
        "tests/benchmark/test_b.py": BENCHMARK,
        "benchmarks/my suite.py": ASV,
        "benchmarks/plot.py": "print(1)",
        "lib/core_test.py": TEST,
        "docs/test_docs.py": TEST,
    }
    for name, code in files.items():
        write_whole(tmp_path / name, code)
    git(tmp_path, "init", "--quiet")
    git(tmp_path, "add", "--all")
    assert entries_for(tmp_path) == ["'benchmarks/my suite.py'", "tests/benchmark", "lib", "tests"]


def test_a_tracked_test_restarts_only_when_it_is_edited(tmp_path):
    def listed(code):
        write_whole(tmp_path / "tests/test_a.py", code)
        names = ["tests/test_a.py::test_x[1]", "tests/test_a.py::test_x[a/b]"]
        collection = tracked_members.selected("tests -k x", tmp_path)
        return next(tracked_members.definitions(collection, names, names))

    first = listed(BENCHMARK)
    assert [(s.name, s.member) for s in series_of(first)] == [
        ("tests.test_a.test_x.track_run_time('1')", "tests/test_a.py::test_x[1]"),
        ("tests.test_a.test_x.track_run_time('a/b')", "tests/test_a.py::test_x[a/b]"),
    ]
    assert listed(f"{BENCHMARK}def test_y(): pass")["version"] == first["version"]
    assert listed(BENCHMARK.replace("pass", "benchmark(abs, 1)"))["version"] != first["version"]

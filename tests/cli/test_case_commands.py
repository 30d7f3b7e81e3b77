"""compare, history, bisect and scale, typed outside any project."""

import json

import pytest
from markdown_it import MarkdownIt
from projects import ROOT, git
from upstream_fixture import UpstreamFixture
from users import User

pytestmark = pytest.mark.slow
KNOWN = ROOT / "benchmarks/known_cases"


@pytest.fixture
def user(tmp_path):
    return User(tmp_path)


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    return UpstreamFixture(tmp_path_factory.mktemp("upstream") / "jax")


def told(answer, *metrics):
    return [
        (c["metric"], c["before"], c["after"], c["kind"], c["cause"])
        for c in answer["changes"]
        if c["metric"] in metrics
    ]


@pytest.mark.long
def test_compare_blames_jaxlib_for_the_loop_slowdown_and_writes_an_issue(user):
    source = (KNOWN / "scan_stack_scalars.py").read_text() + "print('''\n```\n<b>''')\n"
    (user.folder / "loop.py").write_bytes(b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode())
    answer = user.ask("compare", "loop.py", "v0.4.31", "jax==0.4.33", "--report", "r.md", status=1)
    assert told(answer, "run_time") == [("run_time", "0.4.31", "0.4.33", "regression", "jaxlib")]
    assert {"hlo_chars", "compile_time", "peak_rss_bytes"} < {
        m["metric"] for m in answer["metrics"]
    }
    blocks = [t.content for t in MarkdownIt().parse((user.folder / "r.md").read_text())]
    assert any(block.startswith(source) and "__main__" in block for block in blocks)
    assert "jaxwatch compare loop.py v0.4.31 jax==0.4.33\n" in blocks


def test_a_changed_result_says_where_and_who_agrees_without_jit(user):
    name = user.write("""
        def f(x):
            is_wrong = "WRONG" in os.environ and isinstance(x, jax.core.Tracer)
            return x.at[-1].mul(1.25 if is_wrong else 1)
        def build(): return f, (jnp.full(1000, 2e-8),)
    """)
    # compare gives the same, after most of a minute of timings.
    args = ("explain", name, "0.4.31", "0.4.31", "--env-b", "WRONG=1", "--metric", "result")
    (change,) = user.ask(*args, "--budget", "0", status=1)["changes"]
    assert change["kind"] == "result_changed"
    assert "2.5e-08 at [999] where it held 2e-08" in change["reason"]
    assert "Only the first side agrees" in change["reason"]


@pytest.mark.long
def test_the_stages_before_a_failure_count_and_jax_is_not_blamed_for_a_cases_own_choice(user):
    name = user.write("""
        def fail(x): raise ValueError("late")
        def f(x):
            if JAX != "0.4.31":
                x = sum(jnp.sin(x + i) for i in range(30))
            return jax.pure_callback(fail, x, x)
        def build(): return f, (jnp.ones(2),)
    """)
    args = ("bisect", name, "0.4.31", "0.4.33", "--metric", "stablehlo_chars", "--no-upstream")
    answer = user.ask(*args, "--no-later", status=1)
    (change,) = answer["changes"]
    assert (
        change["metric"] == "stablehlo_chars"
        and "while running" in answer["not_compared"][0]["why"]
    )
    # The file itself looks at the version.
    assert change["cause"] == "unknown" and "case.py, line 7" in change["evidence"]


@pytest.mark.long
def test_a_setting_on_one_side_is_tested_and_no_layer_is_blamed(user):
    flag = "XLA_FLAGS=--xla_cpu_use_thunk_runtime=false"
    args = ("compare", "Polyval.time_run(1)", "0.4.33", "0.4.33", "--env-b", flag)
    answer = user.ask(*args, status=0)
    assert told(answer, "run_time") == [("run_time", "0.4.33", "0.4.33", "improvement", "unknown")]


@pytest.mark.long
def test_history_goes_on_past_a_crash_a_timeout_and_a_changed_result(user):
    case = user.write("""
        def build():
            if JAX == "0.4.33": os.kill(os.getpid(), 11)
            if JAX == "0.4.35": time.sleep(99)
            return lambda x: x + (JAX != "0.4.31"), (1.0,)
    """)
    span = ("--from", "0.4.31", "--to", "0.4.35", "--timeout", "6")
    answer = user.ask("history", case, *span, status=1)
    assert [row[1:4] for row in told(answer, "status", "result")] == [
        ("0.4.31", "0.4.34", "result_changed"),
        ("0.4.31", "0.4.33", "crash"),
        ("0.4.34", "0.4.35", "timeout"),
        ("0.4.33", "0.4.34", "recovery"),
    ]
    assert "at case.py, line 6 (if JAX" in answer["changes"][2]["reason"]
    failing = [(a["first"], a["open"]) for a in answer["avoid"] if a["metric"] == "status"]
    assert failing == [("0.4.33", False), ("0.4.35", True)]
    assert (user.folder / "case-history.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.long
def test_bisect_finds_a_crash_and_says_that_upstream_is_out_of_reach(user):
    case = user.write("""
        def f(x):
            return jnp.gone(x) if JAX >= "0.4.34" else x
        def build(): return f, (1.0,)
    """)
    answer = user.ask("bisect", case, "0.4.31", "0.4.35", "--no-later", status=1)
    assert told(answer, "status") == [("status", "0.4.33", "0.4.34", "crash", "jax")]
    assert "case.py, line 5" in answer["changes"][0]["reason"]
    assert answer["changes"][0]["commit"] is None and "JAXWATCH_JAX_REPO" in answer["notes"][0]


@pytest.mark.long
def test_bisect_finds_a_fix_and_says_where_broken_releases_leave_a_range(user):
    case = user.write("""
        def build():
            assert JAX != "0.4.34"
            return lambda x: sum(x**k for k in range(3 if JAX >= "0.4.34" else 30)), (0.0,)
    """)
    args = ("bisect", case, "0.4.31", "0.4.35", "--metric", "stablehlo_chars", "--no-upstream")
    (change,) = user.ask(*args, status=0)["changes"]
    assert (change["kind"], change["before"]) == ("improvement", "0.4.33")
    assert change["suspects"] == ["0.4.34", "0.4.35"]


def test_a_flat_range_has_no_culprit_and_unseeded_inputs_are_no_changed_result(user):
    case = user.write("def build(): return jnp.sin, (float(os.getpid()),)")
    output = user.run("bisect", case, "0.4.31", "0.4.35", "--metric", "hlo_chars", status=0).stdout
    assert output.endswith("No change from 0.4.31 to 0.4.35.\n") and "run to run" in output


def test_bisect_names_a_planted_commit_past_a_broken_one(user, upstream):
    # Of the four commits from the start, the first that halving meets is the broken one.
    git(upstream.path, "checkout", "--quiet", "-b", "short", upstream.commits["broken"])
    git(upstream.path, "revert", "--no-edit", "HEAD")
    git(upstream.path, "cherry-pick", "pull-request")
    planted = git(upstream.path, "rev-parse", "HEAD")
    case = user.write("def build(): return jnp.sin, (1.0,)")
    done = user.run(
        *("bisect", case, upstream.commits["start"][:9], "jax/short", "--json"),
        *("--metric", "run_time"),
        status=1,
        JAXWATCH_JAX_REPO=f"../../{upstream.path.parent.name}/jax",
    )
    (change,) = json.loads(done.stdout)["changes"]
    assert change["commit"] == change["after"] == planted
    assert change["cause"] == "jax"
    assert f"Stepping around {upstream.commits['broken'][:8]}" in done.stderr
    assert upstream.commits["docs only"][:8] not in done.stderr


@pytest.mark.long
def test_bisect_goes_from_two_releases_on_to_the_commit(user, upstream):
    # The fixture's planted line stands in for a change that the real 0.4.33 brought.
    case = user.write("""
        import inspect
        IS_BAD = JAX >= "0.4.33" or "sleep" in inspect.getsource(jax.block_until_ready)
        def build(): return lambda x: sum(x**k for k in range(30 if IS_BAD else 3)), (1.0,)
    """)
    args = ("bisect", case, "0.4.31", "0.4.35", "--metric", "stablehlo_chars", "--no-later")
    (change,) = user.ask(*args, status=1, JAXWATCH_JAX_REPO=str(upstream.path))["changes"]
    assert (change["before"], change["after"]) == ("0.4.31", "0.4.33")
    assert (change["cause"], change["commit"]) == ("jax", upstream.slow_commit)


@pytest.mark.long
def test_scale_fits_exact_growth_and_stops_at_the_size_that_runs_out_of_memory(user):
    case = user.write("""
        SIZES = [10**5, *(2**k for k in range(6, 9))]
        def build(n):
            while n > 1000: SIZES.append(bytearray(10**7)); time.sleep(0.002)
            return lambda x: jnp.sort(jnp.outer(x, x)).sum(), (jnp.ones(n),)
    """)
    answer = user.ask("scale", case, "0.12.1", "--memory", "700MB", "--plot", "p.svg", status=0)
    (memory,) = (curve for curve in answer["curves"] if curve["metric"] == "temp_bytes")
    assert memory["growth"] == "quadratic" and list(memory["values"]) == ["64", "128", "256"]
    assert "100,000: it went over the memory limit of 0.7 GB" in answer["notes"][0]
    assert "<svg" in (user.folder / "p.svg").read_text()


@pytest.mark.long
def test_a_library_comes_at_a_version_that_fits_and_moves_nothing(user):
    case = user.write("""
        # /// script
        # dependencies = ["equinox", "jax>=0.12"]
        # ///
        import equinox as eqx
        def build():
            model = eqx.nn.MLP(2, 2, 4, 1, key=jax.random.key(0))
            return lambda model, x: model(x), (model, jnp.ones(2))
    """)
    answer = user.ask("bisect", case, "0.4.31", "0.4.33", "--metric", "hlo_chars", status=0)
    old, new = (revision["packages"] for revision in answer["revisions"])
    assert (old["jax"], old["jaxlib"], old["numpy"]) == ("0.4.31", "0.4.31", "2.0.1")
    assert old["equinox"].startswith("0.11.") and new["jax"] == "0.4.33"


@pytest.mark.parametrize(
    ("body", "args", "message"),
    [
        ("", "compare missing.py 0.4.31 0.4.33", "missing.py does not exist"),
        ("", "compare Polyvel 0.4.31 0.4.33", "Nearest: Polyval"),
        ("def build(:", "history case.py", "case.py, line 3 (def build(:): SyntaxError"),
        ("x = 1", "scale case.py", "has no SIZES"),
        ("def build(): pass", "scale case.py", "has no SIZES"),
        ("def build(): pass", "bisect case.py 0.5.0 0.4.31", "0.5.0 is not older than 0.4.31"),
        ("def build(): pass", "bisect case.py 0.4.31 latest --metric speed", "Use: compilations"),
        ("def build(): pass", "compare case.py 0.4.32 latest", "yanked"),
        ("def build(): pass", "compare case.py 0.4.31 0.4.33 --env X", "NAME=VALUE"),
        ("def build(): pass", "compare case.py 0.4.31 0.4.33 --memory lots", "such as 500MB"),
        ("def build(): pass", "compare case.py 0.4.31 0.4.33 --with jax==1", "its own jax"),
        ("def build(): pass", "compare case.py 0.4.31 0.4.33 --report no/r.md", "Cannot write"),
        ("def build(): pass", "compare case.py 0.4.31 0.4.33", "line 3 (def build(): pass)"),
        ("def build(): 1 / 0", "compare case.py 0.4.31 0.4.33", "Nothing could be compared"),
    ],
)
def test_bad_input_is_named(user, body, args, message):
    user.write(body)
    done = user.run(*args.split(), "--json", status=2)
    assert message in done.stderr and message in json.loads(done.stdout)["error"]


def test_clean_removes_only_what_can_be_rebuilt(user, tmp_path):
    cache = tmp_path / "cache"
    for name in ("environments/one/file", "notes/mine.txt"):
        (cache / name).parent.mkdir(parents=True)
        (cache / name).write_bytes(b"x" * 2000)
    output = user.run("clean", status=0, JAXWATCH_CACHE_DIR=str(cache)).stdout
    assert "Freed 2 kB" in output and [path.name for path in cache.iterdir()] == ["notes"]

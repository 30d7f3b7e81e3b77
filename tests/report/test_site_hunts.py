"""What the site tells of hunts, and of the programs that they found."""

from dataclasses import replace

import pytest
from browser import open_view
from made_up import chain, row_of

from jaxwatch.report.site.about import About
from jaxwatch.report.site.descriptions import described
from jaxwatch.store.hunts import Estimate, Family, HuntLine, Recipe, Shares

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_hunted_pair_says_how_common_a_change_is_and_is_never_called_the_same(visit):
    shares = Shares(900, *(Estimate(x, (x / 2, x * 2)) for x in (0.034, 0.12, 0.8)))
    recipe = Recipe(("power",), (8, 8), "float32")
    family = Family(recipe, "compile_time", "regression", (1, 23), 23, sentence=MARKUP)
    hunt = HuntLine("0.1", "0.2", "cpu", 0, 0, "A", 900, {"run_time": shares}, (family,))
    rows = [row_of("s", "run_time", [1] * 3, chain(1, 1))]
    with visit(rows, About(hunts={"x": [hunt, replace(hunt, backend="cuda", base="0.0")]})) as page:
        open_view(page, "#home")
        assert page.inner_text("h1") == "JAX 0.2 has no verdict against 0.1"
        assert "found 1 regression, up to 23.0× worse" in page.inner_text(".verdict > p")
        assert "Run time\t3.4% (1.7% to 6.8%)\t12% (6% to 24%)\t0.800×" in page.inner_text(".hunt")
        assert MARKUP in page.inner_text(".hunt .entry")
        open_view(page, "#upgrade?from=0.2&to=0.1")
        assert "Run time\t12% (6% to 24%)\t3.4% (1.7% to 6.8%)\t1.25×" in page.inner_text(".hunt")
        for start, end, verdict in [("0.0", "0.1", "same"), ("0.0", "0.2", "unknown")]:
            open_view(page, f"#upgrade?from={start}&to={end}")
            assert page.get_attribute(".verdict", "data-verdict") == verdict
            assert "generated" not in page.inner_text("main")


def test_a_hunts_few_bytes_do_not_lead_its_slowdown(visit):
    def family(name, metric, values, ratio):
        recipe = Recipe((name,), (8,), "float32")
        return Family(recipe, metric, "regression", values, ratio, sentence=name)

    families = (
        family("from_zero", "temp_bytes", (0, 8e6), None),
        family("from_little", "temp_bytes", (100, 3e6), 30_000),
        family("slow", "run_time", (1e-4, 5e-4), 5),
    )
    hunt = HuntLine("0.1", "0.2", "cpu", 0, 0, "A", 900, {}, families)
    with visit([row_of("s", "run_time", [1] * 3, chain(1, 1))], About(hunts={"x": [hunt]})) as page:
        open_view(page, "#home")
        assert "found 3 regressions, up to 5.00× worse" in page.inner_text(".verdict > p")
        assert page.locator(".hunt .what > div").all_inner_texts() == ["slow"]
        assert "too little to feel (2)" in page.inner_text(".hunt")


@pytest.mark.parametrize(
    "effect", ["runs 4.0 times slower; it spares float64", "gives another result", "hangs"]
)
def test_a_found_program_is_named_without_what_one_release_did_to_it(effect):
    sentence = f"Since 0.2, max pool on float32[8], in a `scan`, {effect}."
    words = described("found.pool.track_run_time", f'"""{sentence}"""')
    assert words["summary"] == "Max pool on float32[8], in a `scan`"
    assert words["details"] == [sentence]

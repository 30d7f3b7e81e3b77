"""`asv publish`: the overview, and behind it asv's own site with a graph for each line."""

import contextlib
import gc
import json
import logging
import shutil
from collections.abc import Iterator, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any

from asv import graph

from jaxwatch.asv_plugin.patches import ORIGINAL, patched
from jaxwatch.asv_plugin.regressions import Lists
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.asv_plugin.results import ResultView
from jaxwatch.asv_plugin.serving import serving
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import replaced_folder, scratch_folder
from jaxwatch.model import HISTORIES, Line
from jaxwatch.project import Project
from jaxwatch.report.site import asv_pages, vendor
from jaxwatch.report.site.about import About
from jaxwatch.report.site.commit_page import commit_page
from jaxwatch.report.site.links import ASV_PAGE
from jaxwatch.report.site.overview import write_overview
from jaxwatch.store.results import Result
from jaxwatch.store.timelines import remember_places, timelines

log = logging.getLogger(__name__)


class _PublishedRepo(JaxRepo):
    """Its tags are release numbers, which fit on an axis."""

    def get_tags(self) -> dict[str, str]:
        return {tag.removeprefix("jax-v"): commit for tag, commit in super().get_tags().items()}


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """Each one would walk every stored value, and free nothing."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collections()
def publish(project: Project, range_spec: str | None = None, html_dir: str | None = None) -> None:
    project.history.stay_offline()
    site = Path(html_dir or project.config.html_dir).resolve()
    if site.exists() and any(site.iterdir()) and not (site / "asv.js").exists():
        raise JaxwatchError(
            f"{site} would be replaced, but is not a published site. Choose another folder."
        )
    stored = list(project.store.results())
    remember_places(project.history, stored)
    drawn = _commits_by_branch(project, {result.commit for result in stored}, range_spec)
    stored = [result for result in stored if any(result.commit in c for c in drawn.values())]
    with scratch_folder(site) as overview, replaced_folder(site) as draft:
        lists = _write_overview(project, stored, overview)
        _publish_asvs_pages(project, stored, list(drawn), draft, lists)
        shutil.copytree(overview, draft, dirs_exist_ok=True)  # Only now: asv empties its folder.
        vendor.link_to_copies(draft / ASV_PAGE)
        # Only main is known to be upstream's. Another branch of a clone may never have left it.
        upstream = {commit: commit for commit in drawn.get(Line.UPSTREAM.value, ())}
        tags = {commit: tag for tag, commit in JaxRepo(project).get_tags().items()}
        (draft / "commit.html").write_text(commit_page(upstream | tags), "utf-8")
    log.info("Published to %s. Look at it with: asv preview", site)


def _write_overview(project: Project, stored: Sequence[Result], folder: Path) -> Lists:
    """Returns only the steps, so that asv's graphs can reuse the rest of the memory."""
    about = About.of(project)
    found = timelines(project.store, project.history, stored, about.benchmarks, project.is_steady)
    write_overview(folder, found, about, asv_needs_network=not vendor.copy_libraries(folder))
    return Lists(found)


def _publish_asvs_pages(
    project: Project, stored: Sequence[Result], branches: list[str], site: Path, lists: Lists
) -> None:
    with (
        serving(project) as conf,
        patched(
            get_repo=lambda _: _PublishedRepo(project),
            write_json=ORIGINAL["write_json"],  # The whole site is a draft.
            results_to_publish=lambda *_: map(ResultView, stored),
            detect_steps=lambda *_, **__: None,
            process_pool=ThreadPool,
            summary_graphs=_summary_graphs,
            publish_list=lists.publish_list,
            publish_regressions=lists.publish_regressions,
        ),
    ):
        conf.branches, conf.html_dir = branches, str(site)
        ORIGINAL["publish"](conf, pull=False)
    asv_pages.adapt(site)
    # asv's grid would show an empty box for each benchmark without values, such as the full tier.
    index = json.loads((site / "index.json").read_bytes())
    index["benchmarks"] = {
        name: benchmark
        for name, benchmark in index["benchmarks"].items()
        if name in lists.with_values
    }
    (site / "index.json").write_text(json.dumps(index), "utf-8")


def _commits_by_branch(
    project: Project, measured: set[str], spec: str | None
) -> dict[str, set[str]]:
    if spec:
        measured &= {revision.commit for revision in project.history.resolve_range(spec)}
    repo = JaxRepo(project)
    names = map(
        repo.get_branch_name, [*project.config.branches, *(line.value for line in HISTORIES)]
    )
    drawn = {name: measured.intersection(repo.get_branch_commits(name)) for name in names}
    if left_out := measured.difference(*drawn.values()):
        log.warning(
            'Left out: results of %d commits on no published branch. Add theirs to "branches" in '
            "asv.conf.json, or fetch upstream with: asv run 'jax/main^!'",
            len(left_out),
        )
    if not any(drawn.values()):
        raise JaxwatchError("There are no results to publish. Measure some first, with 'asv run'.")
    return {name: commits for name, commits in drawn.items() if commits}


def _summary_graphs(graphs: Any, dots: Any = None) -> Iterator[Any]:
    """The grid's small graphs show one line of one machine. asv would join all into one."""
    order = {line.value: place for place, line in enumerate(Line)}
    for group in graphs._groups.values():
        first = min(
            group, key=lambda g: (order.get(g.params["branch"], len(order)), -len(g.data_points))
        )
        yield graph.make_summary_graph([first])

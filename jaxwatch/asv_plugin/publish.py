"""`asv publish`: the overview, and behind it asv's own site with a graph for each line."""

import contextlib
import gc
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

from asv.config import Config

from jaxwatch.asv_plugin.feed import write_feed
from jaxwatch.asv_plugin.pages import copy_asvs_pages, write_asvs_data
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import replaced_folder
from jaxwatch.model import HISTORIES, Line
from jaxwatch.project import Project
from jaxwatch.report.regressions.listing import entries_of
from jaxwatch.report.site import vendor
from jaxwatch.report.site.about import About
from jaxwatch.report.site.commit_page import commit_page
from jaxwatch.report.site.links import ASV_PAGE
from jaxwatch.report.site.overview import write_overview
from jaxwatch.store.results import Result
from jaxwatch.store.timelines import learn_revisions, timelines

log = logging.getLogger(__name__)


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
    """Write the whole site as a draft, and then put it in the old one's place."""
    project.history.stay_offline()
    site = Path(html_dir or project.config.html_dir).resolve()
    if site.exists() and any(site.iterdir()) and not (site / "asv.js").exists():
        raise JaxwatchError(
            f"{site} would be replaced, but is not a published site. Choose another folder."
        )
    stored = list(project.store.results())
    learn_revisions(project.history, stored)
    drawn = _commits_by_branch(project, {result.commit for result in stored}, range_spec)
    stored = [result for result in stored if any(result.commit in c for c in drawn.values())]
    with replaced_folder(site) as draft:
        copy_asvs_pages(draft)
        _write_overview(project, stored, draft)
        write_asvs_data(project, stored, drawn, draft)
        vendor.link_to_copies(draft / ASV_PAGE)
        # Only main is known to be upstream's. Another branch of a clone may never have left it.
        upstream = {commit: commit for commit in drawn.get(Line.UPSTREAM.value, ())}
        tags = {commit: tag for tag, commit in JaxRepo(project).get_tags().items()}
        (draft / "commit.html").write_text(commit_page(upstream | tags), "utf-8")
    log.info("Published to %s. Look at it with: asv preview", site)


def _write_overview(project: Project, stored: Sequence[Result], folder: Path) -> None:
    """Write our own pages and the feed. Nothing is kept, so asv's graphs can reuse the memory."""
    about = About.of(project)
    found = timelines(project.store, project.history, stored, about.benchmarks, project.is_steady)
    entries = entries_of(found)
    write_feed(folder, entries, Config.from_json(project.config.model_dump()).project)
    needs_network = not vendor.copy_libraries(folder)
    write_overview(folder, found, entries, about, asv_needs_network=needs_network)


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

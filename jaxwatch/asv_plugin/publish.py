"""`asv publish`: the overview, and behind it asv's own site with a graph for each line."""

import copy
import logging
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv import graph, results
from asv.commands.publish import Publish
from asv.plugins.summarylist import SummaryList

from jaxwatch.asv_plugin import archive, pages, vendor
from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.regressions import publish_list, trusted_steps
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.asv_plugin.timelines import timelines
from jaxwatch.builds.revisions import Line
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import replaced_folder, scratch_folder
from jaxwatch.report.commit_page import commit_page
from jaxwatch.report.site import write_overview
from jaxwatch.report.site.links import ASV_PAGE

log = logging.getLogger(__name__)

_publish_as_asv_does = Publish.run.__func__


class PublishedRepo(JaxRepo):
    dvcs = "jaxwatch-published"

    def get_tags(self) -> dict[str, str]:
        return {tag.removeprefix("jax-v"): commit for tag, commit in super().get_tags().items()}


class _PublishEnvironmentsApart(Publish):
    @staticmethod
    def iter_results(conf: Any, repo: Any, range_spec: set[str]) -> Iterator[Any]:
        """asv tells graphs apart by `params` alone, and would average a CPU with a GPU."""
        for result in results.iter_results(conf.results_dir):
            if result.commit_hash in range_spec:
                result.params["environment"] = result.env_name
                yield result


def publish(conf: Any, range_spec: str | None = None, pull: bool = False) -> None:
    history().stay_offline()  # It draws what was measured, and that is here already.
    site = Path(conf.html_dir).resolve()
    if site.exists() and any(site.iterdir()) and not (site / "asv.js").exists():
        raise JaxwatchError(
            f"{site} would be replaced, but is not a published site. Choose another folder."
        )
    conf = copy.copy(conf)
    conf.dvcs = PublishedRepo.dvcs
    with scratch_folder(site) as overview, replaced_folder(site) as draft:
        drawn = _write_overview(conf, range_spec, overview)
        conf.branches, conf.html_dir = list(drawn), str(draft)
        _publish_asvs_pages(conf, set().union(*drawn.values()))
        shutil.copytree(overview, draft, dirs_exist_ok=True)  # Only now: asv empties its folder.
        vendor.link_to_copies(draft / ASV_PAGE)
        # Only main is known to be upstream's. Another branch of a clone may never have left it.
        upstream = {commit: commit for commit in drawn.get(Line.UPSTREAM.value, ())}
        tags = {commit: release.tag for commit, release in history().release_line.releases.items()}
        (draft / "commit.html").write_text(commit_page(upstream | tags), "utf-8")
    log.info("Published to %s. Look at it with: asv preview", site)


def _write_overview(conf: Any, range_spec: str | None, folder: Path) -> dict[str, set[str]]:
    """Keeps only the trusted steps, so that asv's graphs can reuse the rest of the memory."""
    with archive.read_once(conf.results_dir) as stored:
        drawn = _commits_by_branch(conf, {file.commit for file in stored.files}, range_spec)
        found = timelines(conf, stored, set().union(*drawn.values()))
    del stored
    write_overview(folder, found, asv_needs_network=not vendor.copy_libraries(folder))
    conf.trusted_steps = trusted_steps(found)
    return drawn


def _publish_asvs_pages(conf: Any, commits: set[str]) -> None:
    graph.GraphSet.detect_steps = lambda *_, **__: None
    SummaryList.publish = staticmethod(publish_list)
    _publish_as_asv_does(_PublishEnvironmentsApart, conf, range_spec=commits, pull=False)
    pages.adapt(Path(conf.html_dir))


def _commits_by_branch(conf: Any, measured: set[str], spec: str | None) -> dict[str, set[str]]:
    if spec:
        measured &= {revision.commit for revision in history().resolve_range(spec)}
    repo = PublishedRepo(conf.repo, "")
    names = dict.fromkeys([*conf.branches, *(line.value for line in Line)])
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


def summary_graphs(graphs: Any, dots: Any = None) -> Iterator[Any]:
    """The grid's small graphs show one line of one machine. asv would join all into one."""
    order = {line.value: place for place, line in enumerate(Line)}
    for group in graphs._groups.values():
        first = min(
            group, key=lambda g: (order.get(g.params["branch"], len(order)), -len(g.data_points))
        )
        yield graph.make_summary_graph([first])

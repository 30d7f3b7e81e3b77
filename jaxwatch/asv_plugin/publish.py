"""`asv publish`: asv's own site, with a graph line for each line of history."""

import copy
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asv import graph, results
from asv.commands.publish import Publish

from jaxwatch.asv_plugin.project import history
from jaxwatch.asv_plugin.repo import JaxRepo
from jaxwatch.errors import JaxwatchError
from jaxwatch.files import replaced_folder
from jaxwatch.history.revisions import Line
from jaxwatch.report.commit_page import commit_page

log = logging.getLogger(__name__)

_publish_as_asv_does = Publish.run


class PublishedRepo(JaxRepo):
    """asv asks for the commits between any two neighbours on a graph, in whichever order."""

    dvcs = "jaxwatch-published"

    def get_hashes_from_range(self, spec: str) -> list[str]:
        first, _, last = spec.partition("..")
        releases = sorted(self._history.release_line.commits.items())
        ordered = [commit for _, commit in releases]
        if first in ordered and last in ordered:
            return ordered[ordered.index(last) : ordered.index(first) : -1]
        return self._history.git(self.revision(last).line).first_parent_commits(spec)

    def get_tags(self) -> dict[str, str]:
        return {tag.removeprefix("jax-v"): commit for tag, commit in super().get_tags().items()}


def publish(conf: Any, range_spec: str | None = None, pull: bool = False) -> None:
    history().stay_offline()  # It draws what was measured, and that is here already.
    conf = copy.copy(conf)
    conf.dvcs = PublishedRepo.dvcs
    repo = PublishedRepo(conf.repo, "")
    measured = {result.commit_hash for result in results.iter_results(conf.results_dir)}
    if range_spec:
        measured &= {revision.commit for revision in history().resolve_range(range_spec)}
    names = dict.fromkeys([*conf.branches, *(line.value for line in Line)])
    drawn = {name: measured.intersection(repo.get_branch_commits(name)) for name in names}
    conf.branches = [name for name, commits in drawn.items() if commits]
    commits = set().union(*drawn.values())
    if left_out := measured - commits:
        log.warning(
            'Left out: results of %d commits on no published branch. Add theirs to "branches" in '
            "asv.conf.json, or fetch upstream with: asv run 'jax/main^!'",
            len(left_out),
        )
    if not commits:
        raise JaxwatchError("There are no results to publish. Measure some first, with 'asv run'.")

    site = Path(conf.html_dir).resolve()
    if site.exists() and any(site.iterdir()) and not (site / "asv.js").exists():
        raise JaxwatchError(
            f"{site} would be replaced, but is not a published site. Choose another folder."
        )
    with replaced_folder(site) as draft:
        conf.html_dir = str(draft)
        _publish_as_asv_does(conf, range_spec=list(commits), pull=False)
        upstream = set().union(*(drawn[name] for name in drawn if name.startswith("jax/")))
        tags = {commit: release.tag for commit, release in history().release_line.releases.items()}
        (draft / "commit.html").write_text(commit_page({c: c for c in upstream} | tags), "utf-8")
    log.info("Published to %s. Look at it with: asv preview", site)


def summary_graphs(graphs: Any, dots: Any = None) -> Iterator[Any]:
    """The front page's small graphs show the first line alone. asv would join all into one."""
    order = [line.value for line in Line]
    for group in graphs._groups.values():
        branches = {each.params["branch"] for each in group}
        first = next((name for name in order if name in branches), min(branches))
        yield graph.make_summary_graph([each for each in group if each.params["branch"] == first])

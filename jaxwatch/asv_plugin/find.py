"""`asv find`. asv's own names a commit even in a flat range, and stops at one that does not run."""

import logging
from typing import Any

from jaxwatch.asv_plugin import project, suite
from jaxwatch.asv_plugin.run import run
from jaxwatch.builds.revisions import Revision, UnknownRevision
from jaxwatch.errors import JaxwatchError
from jaxwatch.investigate.search import search
from jaxwatch.report.terminal import describe_culprit

log = logging.getLogger(__name__)


def find(conf: Any, args: Any) -> int:
    if args.env_spec:
        raise JaxwatchError("asv find installs each commit itself, so it takes no -E or --python.")
    history, environments = project.history(), project.environments(conf)
    revisions = history.resolve_range(args.range)[::-1]
    try:  # A..B leaves out A, but the first commit after A can be the culprit.
        revisions.insert(0, history.resolve(f"{revisions[0].commit}^"))
    except UnknownRevision:
        log.debug("The range starts at the first commit")
    subjects = suite.subjects_of(suite.discover(conf, args.bench))
    if not subjects:
        raise JaxwatchError(f"No benchmark matches '{args.bench}'. docs/suite.md lists them.")

    def store(revision: Revision) -> None:
        if not args.skip_save:
            run(
                conf,
                [revision.commit],
                bench=[args.bench],
                machine=args.machine,
                show_stderr=args.show_stderr,
            )

    wanted: Any = "improvement" if args.invert else "regression"
    culprit = search(environments, revisions, subjects, wanted, store)
    if culprit is None:
        log.info("No %s between %s and %s.", wanted, revisions[0].label, revisions[-1].label)
        return 0
    ends = (culprit.last_good, culprit.suspects[-1])
    jaxlibs = [environments.get(revision).packages["jaxlib"] for revision in ends]
    subject = history.git(ends[1].line).subject(ends[1].commit)
    log.info("%s", describe_culprit(culprit, subject, *jaxlibs))
    return 0

"""What a reader must know about the revisions of an answer, whatever it found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from jaxwatch.analysis.conclusion import NotCompared
from jaxwatch.builds.libraries.requirements import folder_in
from jaxwatch.builds.revisions.history import History
from jaxwatch.investigate.runner import Runner
from jaxwatch.model import Build, Line, Workload, library_in
from jaxwatch.probe.variables import ON_DISK


def on_revisions(history: History, builds: Sequence[Build]) -> Iterator[str]:
    if len(cudas := dict.fromkeys(b.packages["cuda"] for b in builds if "cuda" in b.packages)) > 1:
        yield f"The sides ran on CUDA {' and '.join(cudas)}, so a change may be CUDA's."
    ours = [b for b in builds if b.revision.is_source and b.revision.line is not Line.PROJECT]
    if jaxlibs := sorted({build.jaxlib for build in ours if build.jaxlib}):
        yield (
            f"JAX's own commits ran on the released jaxlib {' and '.join(jaxlibs)}, so XLA's later "
            "changes went untested. The revision 'nightly' has those."
        )
    kinds = {build.revision.kind for build in ours}
    if kinds == {"commit"} and (git := history.git(Line.UPSTREAM)).has_edits_in("jax"):
        yield f"Uncommitted changes in jax are left out. To measure them, name {git.path}."


def on_mishaps(runner: Runner) -> list[NotCompared]:
    """The failures that came too seldom, or on both sides, to be laid on either."""
    return [
        NotCompared(f"whether {what} always runs", why, False)
        for what, why in runner.mishaps.items()
    ]


def on_libraries(
    runner: Runner, workloads: Sequence[Workload], builds: Sequence[Build]
) -> Iterator[str]:
    """Where they came from, as the measuring processes saw it."""
    if len(builds) < 2:
        return
    library, origins = runner.builds.library, defaultdict(set)
    for workload, pairs in runner.imported.items():
        own_package = workload.lstrip("'").partition("/")[0]  # That of a test is no library.
        for name, origin in pairs:
            if (name, origin) != (own_package, ON_DISK):
                origins[name].add(origin)
    on_disk = {name for name in origins if origins[name] == {ON_DISK}}
    # The scans that came with jaxwatch are nobody's working tree.
    is_own = library.folder.parent == runner.builds.history.root and library.folder.name in origins
    if is_own and all(build.checkouts == (library,) for build in builds):
        on_disk.add(library.folder.name)
    own = [text for workload in workloads for text in workload.requirements]
    chosen = (
        {library_in(text): folder_in(text) for text in (*own, *each.requirements, *each.overrides)}
        for each in builds
    )
    shared = set.intersection(*(set(each.items()) for each in chosen))
    on_disk |= {name for name, folder in shared if folder and folder != library.folder}
    if library.distribution and any(not build.checkouts for build in builds):
        on_disk.clear()  # A released version stands on one side.
    for name in sorted(on_disk):
        yield f"{name} came from the working tree on both sides, so its own changes went untested."
    ours = [build for build in builds if build.revision.line is Line.PROJECT]
    commits = [checkout.origin for build in ours for checkout in build.checkouts]
    if library.distribution and commits:
        if confirmed := [c for c in commits if any(c in each for each in origins.values())]:
            listed = " and ".join(dict.fromkeys([confirmed[0], confirmed[-1]]))
            yield f"The measuring processes imported {library.distribution} from {listed}."
        for name, pairs in runner.imported.items():
            if not any(origin in commits for _, origin in pairs):
                yield f"{name} does not import {library.distribution}, so it cannot show a change."

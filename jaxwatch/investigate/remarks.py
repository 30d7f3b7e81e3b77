"""What a reader must know about the revisions of an answer, whatever it found."""

from collections.abc import Iterable, Iterator

from jaxwatch.builds.revisions import History
from jaxwatch.model import Build, Line


def on_revisions(history: History, builds: Iterable[Build]) -> Iterator[str]:
    ours = [b for b in builds if b.revision.is_source and b.revision.line is not Line.PROJECT]
    if jaxlibs := sorted({build.jaxlib for build in ours if build.jaxlib}):
        yield (
            f"JAX's own commits ran on the released jaxlib {' and '.join(jaxlibs)}, so XLA's later "
            "changes went untested. The revision 'nightly' has those."
        )
    kinds = {build.revision.kind for build in ours}
    if kinds == {"commit"} and (git := history.git(Line.UPSTREAM)).has_edits_in("jax"):
        yield f"Uncommitted changes in jax are left out. To measure them, name {git.path}."

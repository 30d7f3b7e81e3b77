"""The page behind every commit link, because a locally made hash means nothing on GitHub."""

import json
from collections.abc import Mapping

from jaxwatch.builds.revisions.upstream import GITHUB_URL

_PAGE = """<!doctype html>
<meta charset="utf-8">
<title>Commit</title>
<p id="message"></p>
<script>
const upstreamNames = {names};
const hash = location.hash.slice(1);
const isMeant = (commit) => commit.startsWith(hash) || upstreamNames[commit] === "jax-v" + hash;
const known = hash && Object.keys(upstreamNames).find(isMeant);
if (known) {{
  const name = upstreamNames[known];
  location.replace("{url}" + (name === known ? "/commit/" : "/releases/tag/") + name);
}} else {{
  document.getElementById("message").textContent =
    hash + " is neither a release of JAX nor a measured commit on its main branch.";
}}
</script>
"""


def commit_page(upstream_names: Mapping[str, str]) -> str:
    """`upstream_names` maps each hash to its tag on GitHub, or to itself."""
    return _PAGE.format(names=json.dumps(dict(sorted(upstream_names.items()))), url=GITHUB_URL)

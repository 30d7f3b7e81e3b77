// Called from asv's own pages, by the edits in jaxwatch/report/site/asv_pages.py.
"use strict";

function asText(value) {
  return String(value ?? "").replace(/[&<>"']/g, (sign) => `&#${sign.charCodeAt(0)};`);
}

function orRelease(hashOf) {
  return (revision) => {
    const tags = $.asv.main_json.tags;
    const release = Object.keys(tags).find((tag) => String(tags[tag]) === String(revision));
    return release ?? hashOf(revision);
  };
}

function orTagged(revisionOf) {
  return (name) => $.asv.main_json.tags[name] ?? revisionOf(name);
}

/** Of words such as "1,200x in 0.11.1", or "from 0". */
function factorIn(words) {
  return parseFloat(words.replaceAll(",", "")) || Number.MAX_VALUE;
}

function openOnlyNote() {
  const link = $("<a/>", { href: "index.html#changes", text: "All regressions" });
  const words = " has the fixed ones too, and those of frozen series. These are still open.";
  return $("<p/>").append(link, words);
}

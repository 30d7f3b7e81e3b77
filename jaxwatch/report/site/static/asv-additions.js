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

// Commands to copy. Each says what it needs first.
"use strict";

/** It brings its own set-up where the project has one, and so runs in a fresh clone. */
function projectCommand(timeline, command) {
  const tools = site.setUp ? "Python and make" : "jaxwatch installed";
  const network = timeline.place.line === "jax/main" ? "a package index and GitHub" : "a package index";
  return [note(`In a clone of this repository, with ${tools}, and with access to ${network}:`), commandBox([site.setUp, command].filter(Boolean).join("\n"))];
}

function settingsFor(timeline, row) {
  const backend = timeline.backend === "cpu" ? "" : `JAXWATCH_BACKEND=${timeline.backend} `;
  return (row?.tier ?? "") + backend;
}

function endsOf(timeline, { from, to }) {
  return `${timeline.columns[from].name} ${timeline.columns[to].name}`;
}

function compareCommand(timeline, ends, row) {
  return `${settingsFor(timeline, row)}asv continuous ${endsOf(timeline, ends)} ${row.bench}`;
}

function explainCommand(timeline, change) {
  return `${settingsFor(timeline, change.row)}jaxwatch explain ${change.row.quoted} ${endsOf(timeline, change)}`;
}

function ownScriptCommand(timeline, from, to) {
  return `${settingsFor(timeline)}jaxwatch compare your_script.py ${timeline.columns[from].label} ${timeline.columns[to].label}`;
}

// "Changes": every step, spike and creep, with what is known of it.
"use strict";

const CHANGES_A_PAGE = 150;
const SELECTIONS = new Map([
  ["", ["All regressions", (change) => change.isTrusted && change.isWorse]],
  ["open", ["Open regressions", (change) => change.isTrusted && change.status === "open"]],
  [
    "fixed",
    [
      "Fixed regressions",
      (change) => change.isTrusted && change.isWorse && change.status !== "open",
    ],
  ],
  ["better", ["Improvements", (change) => change.isTrusted && !change.isWorse]],
  [
    "unconfirmed",
    ["Possible noise", (change) => !change.isTrusted && change.evidence !== "refuted"],
  ],
]);
const CAUSES = { jax: "jax", jaxlib: "jaxlib", both: "jax and jaxlib", unknown: "not separated" };

function selectChanges(timeline, show) {
  const [, isSelected] = SELECTIONS.get(show) ?? SELECTIONS.get("");
  return timeline.changes.filter((change) => !change.isReplaced && isSelected(change));
}

function changesView(timeline) {
  const changes = selectChanges(timeline, query("show"))
    .filter(({ row }) => isFound(row) && [row.metric, ""].includes(query("metric")))
    .sort((a, b) => b.to - a.to || b.from - a.from || foldOf(b.ratio) - foldOf(a.ratio));
  const choices = [...SELECTIONS].map(([name, [words]]) => [name, words]);
  return [
    el("h1", {}, "Changes"),
    el(
      "div",
      { class: "controls" },
      menu("Show", "show", choices, query("show")),
      metricMenu(timeline),
      searchBox(),
    ),
    changesNote(timeline),
    changes.length ? pagedChanges(timeline, changes) : el("p", { class: "empty" }, "None."),
  ];
}

function changesNote(timeline) {
  const confirm = el("code", {}, "jaxwatch confirm");
  if (query("show") === "unconfirmed") {
    const refuted = timeline.changes.filter((change) => change.evidence === "refuted").length;
    const checked = refuted > 0 && ` It has ruled out ${refuted} more, which are not listed.`;
    return note(
      "These were measured at different times, and may be noise. ",
      confirm,
      " measures both sides of each step alternately.",
      checked,
    );
  }
  const count = selectChanges(timeline, "unconfirmed").length;
  const others = el(
    "a",
    { href: address("changes", { show: "unconfirmed" }) },
    plural(count, "unconfirmed difference"),
  );
  return note(
    "Newest first. Open one for the command that reproduces it. ",
    count > 0 && ["Not listed: ", others, ", which may be noise."],
  );
}

function pagedChanges(timeline, changes) {
  const rest = changes.slice(CHANGES_A_PAGE);
  const click = (event) => event.target.replaceWith(pagedChanges(timeline, rest));
  const groups = groupBy(
    changes.slice(0, CHANGES_A_PAGE),
    (change) => `${change.from} ${change.to}`,
  );
  return el(
    "div",
    {},
    groups.map((group) => changeGroup(timeline, group)),
    rest.length > 0 && el("button", { type: "button", click }, `Show more (${rest.length} left)`),
  );
}

function changeGroup(timeline, changes) {
  const [{ from, to }] = changes;
  const [before, after] = [timeline.columns[from], timeline.columns[to]];
  const heading = el("h2", {}, revisionLink(before), " → ", revisionLink(after));
  const entries = changes.map((change) => changeEntry(timeline, change));
  return el(
    "section",
    {},
    heading,
    spanNote(timeline, before, after),
    el("div", { class: "entries" }, entries),
  );
}

function spanNote(timeline, before, after) {
  const [oldLib, newLib] = [before, after].map((column) => column.packages.jaxlib);
  const jaxlib =
    oldLib &&
    newLib &&
    (oldLib === newLib ? `jaxlib ${oldLib} on both` : `jaxlib ${oldLib} → ${newLib}`);
  const href = `${timeline.compareUrl}${before.upstream}...${after.upstream}`;
  const parts = [
    after.subject,
    after.date,
    jaxlib,
    after.upstream && el("a", { href }, "commits in between"),
  ];
  return note(parts.filter(Boolean).map((part, index) => [index > 0 && " · ", part]));
}

function changeEntry(timeline, change) {
  const { row } = change;
  const values = change.paired?.values ?? [row.values[change.from], row.values[change.to]];
  const facts = [
    change.shape !== "step" && badge(change.shape === "creep" ? "slow creep" : "spike"),
    change.status &&
      badge(describeStatus(timeline, change), change.status === "open" ? "open" : ""),
    change.phase && badge(`phase: ${change.phase}`),
    badge(`cause: ${CAUSES[change.cause]}`),
    badge(describeEvidence(change)),
  ];
  const size = sizeBadge(change.ratio, isConfirmed(change));
  return entry(timeline, row, size, values, facts, () => changeDetails(timeline, change));
}

/** One line of a list of differences, which unfolds. */
function entry(timeline, row, size, values, facts, makeDetails) {
  const measure = `${timeline.metrics[row.metric].title}: ${formatPair(values, row.unit)}`;
  const what = el(
    "span",
    { class: "what" },
    el("span", {}, rowLink(row)),
    el("span", { class: "measure" }, measure),
  );
  const summary = [size, what, el("span", { class: "facts" }, facts)];
  return fold(summary, makeDetails, { class: "entry", "data-name": row.name });
}

function describeStatus(timeline, { row, status, from, until, evidence, remainder }) {
  const { label } = timeline.columns[until];
  if (status !== "open") return `${status} ${status === "gone" ? "by" : "in"} ${label}`;
  if (evidence !== "exact" && !remainder) return `looks open at ${label}`;
  const ratio = remainder?.ratio ?? ratioOf(row.values[from], row.values[until]);
  return `open at ${label}${Number.isFinite(ratio) ? `: ${formatTimes(ratio)}` : ""}`;
}

function describePairs({ pairs, otherHardware, ratio, interval }) {
  const where = otherHardware ? ` on ${otherHardware}` : "";
  const bounds = interval ? `, 95% interval ${interval.map(formatTimes).join(" to ")}` : "";
  return `${pairs} alternating pairs${where}: ratio ${formatTimes(ratio)}${bounds}.`;
}

function changeDetails(timeline, change) {
  const { row, from, to, until, paired, remainder, evidence, blame, cause } = change;
  const label = (index) => timeline.columns[index].label;
  return [
    paired && note(`From ${describePairs(paired)}`),
    remainder &&
      until !== to &&
      note(`${label(until)} against ${label(from)}, from ${describePairs(remainder)}`),
    evidence === "not confirmed" &&
      note("Not confirmed by alternating measurement, so its size is uncertain."),
    blame && note(`Cause: ${blame}`),
    !blame && cause === "jax" && note("Cause: both revisions ran on the same jaxlib."),
    !blame &&
      cause === "unknown" &&
      note(
        "jax and jaxlib have not been measured apart. To find the cause of a step: ",
        el("code", {}, "jaxwatch confirm"),
      ),
    reproduction(timeline, from, to, row),
  ];
}

function reproduction(timeline, from, to, row) {
  if (!row.isInSuite)
    return note("This benchmark is no longer in the suite, so no command reproduces it.");
  return [
    row.age > 0 && note("The command measures today's version of the benchmark."),
    commandBox(compareCommand(timeline, from, to, row)),
  ];
}

// "Changes": each regression once, and every other difference.
"use strict";

const CHANGES_A_PAGE = 150;
const SELECTIONS = new Map([
  ["", "All regressions"],
  ["open", "Open regressions"],
  ["fixed", "Fixed regressions"],
  ["better", "Improvements"],
  ["unconfirmed", "Possible noise"],
]);
const CAUSES = { jax: "jax", jaxlib: "jaxlib", both: "jax and jaxlib", unknown: "unknown" };

/** Each entry is a list of changes: a regression's series with the worst first, or else just one. */
function selectEntries(timeline, show) {
  const verdict = { better: "improvement", unconfirmed: "unconfirmed" }[show];
  if (verdict)
    return timeline.changes
      .filter((change) => !change.isReplaced && change.verdict === verdict)
      .sort((a, b) => foldOf(b.ratio) - foldOf(a.ratio))
      .map((change) => [change]);
  const isOfStatus = show === "open" || show === "fixed";
  return timeline.regressions.filter(([worst]) => !isOfStatus || worst.status === show);
}

function changesView(timeline) {
  const isChosen = ({ row }) => isFound(row) && [row.metric, ""].includes(query("metric"));
  const entries = selectEntries(timeline, query("show"))
    .map((changes) => changes.filter(isChosen))
    .filter((changes) => changes.length);
  if (query("show") !== "open") entries.sort(([a], [b]) => b.to - a.to || b.from - a.from);
  return [
    el("h1", {}, "Changes"),
    el(
      "div",
      { class: "controls" },
      menu("Show", "show", [...SELECTIONS], query("show")),
      metricMenu(timeline),
      searchBox(),
    ),
    changesNote(timeline),
    entries.length ? pagedChanges(timeline, entries) : el("p", { class: "empty" }, "None."),
    disagreementsSection(timeline),
  ];
}

function disagreementsNote(timeline) {
  const count = timeline.disagreements.length;
  const link = el("a", { href: address("changes") }, plural(count, "comparison"));
  return count > 0 && note("Hardware disagrees on ", link, ".");
}

function disagreementsSection({ disagreements, columns }) {
  const rows = disagreements.map(({ row, from, to, ratios }) => [
    rowLink(row),
    `${columns[from].label} → ${columns[to].label}`,
    Object.entries(ratios).map(([hardware, ratio]) => note(`${formatTimes(ratio)} on ${hardware}`)),
  ]);
  return (
    rows.length > 0 && [
      el("h2", {}, "Where hardware disagrees"),
      table(["Benchmark", "Between", "Ratio"], rows, "prose"),
    ]
  );
}

function changesNote(timeline) {
  const confirm = el("code", {}, "jaxwatch confirm");
  if (query("show") === "unconfirmed")
    return note("These may be noise. ", confirm, " measures those without pairs alternately.");
  const count = selectEntries(timeline, "unconfirmed").length;
  const others = el(
    "a",
    { href: address("changes", { show: "unconfirmed" }) },
    plural(count, "unconfirmed difference"),
  );
  return note(
    query("show") === "open" ? "Worst first. " : "Newest first. ",
    "Open one for its other series, and the command that reproduces it. ",
    count > 0 && ["Not listed: ", others, ", which may be noise."],
  );
}

function pagedChanges(timeline, entries) {
  const rest = entries.slice(CHANGES_A_PAGE);
  const click = (event) => event.target.replaceWith(pagedChanges(timeline, rest));
  const sections = [];
  for (const each of entries.slice(0, CHANGES_A_PAGE)) {
    const last = sections.at(-1)?.[0][0];
    if (last?.from === each[0].from && last?.to === each[0].to) sections.at(-1).push(each);
    else sections.push([each]);
  }
  return el(
    "div",
    {},
    sections.map((section) => changeSection(timeline, section)),
    rest.length > 0 && el("button", { type: "button", click }, `Show more (${rest.length} left)`),
  );
}

function changeSection(timeline, entries) {
  const [[{ from, to }]] = entries;
  const [before, after] = [timeline.columns[from], timeline.columns[to]];
  const heading = el("h2", {}, revisionLink(before), " → ", revisionLink(after));
  return el(
    "section",
    {},
    heading,
    spanNote(timeline, before, after),
    el("div", { class: "entries" }, entries.map((each) => changeEntry(timeline, each))),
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

function changeEntry(timeline, [change, ...others]) {
  const facts = [
    change.shape !== "step" && badge(change.shape === "creep" ? "slow creep" : "spike"),
    change.status &&
      badge(describeStatus(timeline, change), change.status === "open" ? "open" : ""),
    change.phase && badge(`phase: ${change.phase}`),
    badge(`cause: ${CAUSES[change.cause]}`),
    badge(describeEvidence(change)),
    others.length > 0 && badge(`and ${others.length} more`),
  ];
  const details = () => [
    changeDetails(timeline, change),
    others.length > 0 &&
      el(
        "div",
        { class: "entries" },
        others.map((other) => changeEntry(timeline, [other])),
      ),
  ];
  const size = sizeBadge(change.ratio, isConfirmed(change));
  return entry(timeline, change.row, size, change.values, facts, details);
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

function describeStatus(timeline, { until, left, mended }) {
  const { label } = timeline.columns[until];
  if (!left) return `fixed ${mended?.to === until ? "in" : "by"} ${label}`;
  const hasFigure = Number.isFinite(left.ratio) && left.evidence !== "none";
  return `open at ${label}${hasFigure ? `: ${formatTimes(left.ratio)}` : ""}`;
}

function describePairs(timeline, { from, to, evidence, pairs, hardware, ratio, interval }) {
  const [before, after] = [from, to].map((index) => timeline.columns[index].label);
  const source = {
    pairs: `, from ${plural(pairs, "alternating pair")} on ${hardware}`,
    chain: ", by way of other revisions",
    none: ", from values that were taken at different times",
  }[evidence];
  const bounds = interval ? `, 95% interval ${interval.map(formatTimes).join(" to ")}` : "";
  return `${after} against ${before}${source ?? ""}: ratio ${formatTimes(ratio)}${bounds}.`;
}

function changeDetails(timeline, change) {
  const { row, from, to, left, mended, blame, cause, culprit } = change;
  return [
    note(describePairs(timeline, change)),
    left && left.to !== to && note(describePairs(timeline, left)),
    mended && note(`The largest step back: ${describePairs(timeline, mended)}`),
    culprit && note("In the merged branch, it comes with ", el("code", {}, culprit), "."),
    blame && note(`Cause: ${blame}`),
    !blame && cause === "jax" && note("Cause: both revisions ran on the same jaxlib."),
    !blame &&
      cause === "unknown" &&
      change.shape !== "creep" &&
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

// One line in a list for a regression, another change or a failure, and the links within it.
"use strict";

const BREAKS = { error: "fails", now_skipped: "skipped", fixed: "works again", new: "now runs" };

// The parts of a list below what a user feels, in their order.
const LESSER_PARTS = [
  [site.relevance.CREEP, "Slow creep without a known cause"],
  [site.relevance.SLIGHT, "Indicators: too little to feel"],
  [site.relevance.COUNT, "Indicators: text sizes and counts"],
];

/** A list in order of harm. All but its most relevant part is folded away. */
function rankedList(items, relevanceOf, makeEntry, pageSize) {
  const felt = items.filter((item) => relevanceOf(item) >= site.relevance.FELT);
  const lesser = LESSER_PARTS.map(([relevance, title]) => [title, items.filter((item) => relevanceOf(item) === relevance)]);
  const folds = lesser.filter(([, own]) => own.length).map(([title, own], index) => {
    const [summary, list] = [`${title} (${own.length})`, () => entryList(own, makeEntry, pageSize)];
    const isFirst = !felt.length && !index;
    return isFirst ? el("details", { class: "lesser", open: true }, el("summary", {}, summary), list()) : fold(summary, list, { class: "lesser" });
  });
  return items.length > 0 && [entryList(felt, makeEntry, pageSize), folds];
}

/** Of regressions as they are now. `groups` are from `casesThat`. */
function regressionList(timeline, groups, pageSize) {
  return rankedList(groups, ([first]) => first.relevanceNow, (cases) => regressionEntry(timeline, cases), pageSize);
}

/** The open ones and the fixed ones, each under its heading. */
function regressionSections(timeline, groups, titles, pageSize) {
  return ["open", "fixed"].map((status, index) => {
    const list = regressionList(timeline, groups.filter(([first]) => first.status === status), pageSize);
    return list && el("section", { "data-kind": status }, titles[index] && el("h2", {}, titles[index]), list);
  });
}

function isIndicator(relevance) {
  return relevance <= site.relevance.SLIGHT;
}

function revisionLink(timeline, index) {
  const { label, subject, date } = timeline.columns[index];
  const title = [subject, date].filter(Boolean).join("\n");
  return el("a", { href: releaseAddress(timeline, index), title }, label);
}

/** A commit's hash says nothing of when it was, so its date goes with it. */
function datedLink(timeline, index) {
  return [revisionLink(timeline, index), !timeline.isReleases && ` (${timeline.columns[index].date})`];
}

function revisionSpan(timeline, first, last) {
  return [revisionLink(timeline, first), last > first && [" to ", revisionLink(timeline, last)]];
}

function frozenBadge(row) {
  const title = "Measured with an earlier version of this benchmark";
  const words = row.isInSuite ? "frozen" : "frozen, removed";
  return row.age > 0 && [" ", el("span", { class: "badge frozen", title }, words)];
}

/** What it does, or else its name. */
function familyWords(family) {
  return family.summary ? prose(family.summary) : family.title;
}

function paramsOf(row) {
  return row.params && [" ", el("span", { class: "params" }, row.params)];
}

function sizeBadge(found) {
  if (found.ratio === null) return badge("not compared", "size steady");
  const plain = Number.isFinite(found.ratio) ? formatTimes(found.ratio) : "from 0";
  const words = found.verdict === "unchanged" ? plain : `${arrow(found)} ${formatChange(found)}`;
  return badge(words, `size ${toneOf(found)}`);
}

function entry(row, href, size, lines, ...rest) {
  const title = el("a", { href, class: "title", title: row.name }, familyWords(row.family), paramsOf(row));
  const what = [el("div", {}, title, frozenBadge(row)), lines.map((facts) => note(joined(facts))), rest];
  return el("li", { class: "entry", "data-name": row.name }, size, el("div", { class: "what" }, what));
}

function measureOf(timeline, row, found) {
  const words = [timeline.metrics[row.metric].title, formatValues(found, row.unit)];
  return [words.join(" "), caveatOf(found), isIndicator(found.relevance) && "an indicator"];
}

// Whether no revision but the later one can have brought a change.
function isPinned(timeline, from, to) {
  return from === to - 1 && !timeline.columns[to].isAfterGap;
}

function sinceWords(timeline, { from, to, shape }) {
  if (shape === "creep") return ["slow creep from ", revisionLink(timeline, from), " to ", datedLink(timeline, to)];
  if (!isPinned(timeline, from, to)) return ["between ", revisionLink(timeline, from), " and ", datedLink(timeline, to)];
  return ["since ", datedLink(timeline, to)];
}

function causeWords(change) {
  const { cause, culprit, onMain } = change;
  const onMainWords = onMain && `${onMain.isMost ? "" : "in part "}${onMain.commit ? "" : "by "}commit ${onMain.commit?.slice(0, 8) ?? onMain.head}`;
  const parts = [cause !== "unknown" && causeOf(change), culprit ? `commit ${culprit.slice(0, 8)}` : onMainWords].filter(Boolean);
  return parts.length > 0 && `cause: ${parts.join(", ")}`;
}

function statusWords(timeline, { status, until, mends, fixedByRelease }) {
  if (fixedByRelease) return `fixed by JAX ${fixedByRelease}`;
  const isPlaced = mends.at(-1)?.to === until && mends.at(-1).from === until - 1;
  if (status === "fixed") return [isPlaced ? "fixed in " : "fixed by ", datedLink(timeline, until)];
  const isLast = until === timeline.columns.length - 1;
  return isLast ? "still open" : ["open when last compared, in ", datedLink(timeline, until)];
}

function disagreementWords({ disagreement }) {
  const ratios = Object.values(disagreement?.ratios ?? {});
  return ratios.length > 0 && `${formatTimes(Math.min(...ratios))} to ${formatTimes(Math.max(...ratios))} by processor`;
}

/** The other series of an entry, each with its own figure and state. */
function moreFold(others, makeEntry, words = "") {
  return others.length > 0 && fold(`and ${others.length} more series${words}`, () => entryList(others, (each) => makeEntry([each])));
}

/** A regression as it began, by the first of these cases. */
function riseEntry(timeline, [change, ...others]) {
  const facts = [sinceWords(timeline, change), causeWords(change), statusWords(timeline, change)];
  const open = others.filter(({ status }) => status === "open").length;
  const more = moreFold(others, (each) => riseEntry(timeline, each), open > 0 ? ` (${open} still open)` : "");
  const lines = [[...measureOf(timeline, change.row, change), disagreementWords(change)], facts];
  return entry(change.row, regressionAddress(timeline, change), sizeBadge(change), lines, more);
}

/** A regression as it is now. Its figure is the one that it is ranked by: what is left of its own rise. */
function regressionEntry(timeline, cases) {
  const [change, ...others] = cases;
  const { row, left, hasShrunk } = change;
  if (!left) return riseEntry(timeline, cases);
  const shown = { ...(hasShrunk ? left : change), relevance: change.relevanceNow };
  const other = hasShrunk ? change : left;
  const differs = other.evidence !== "none" && Number.isFinite(other.ratio) && foldOf(other.ratio / shown.ratio) > 1.1;
  const history = differs && (hasShrunk ? `at first ${formatTimes(other.ratio)}` : `now ${formatTimes(other.ratio)} in all`);
  const lines = [
    [...measureOf(timeline, row, shown), history, disagreementWords(change)],
    [sinceWords(timeline, change), causeWords(change), statusWords(timeline, change)],
  ];
  return entry(row, regressionAddress(timeline, change), sizeBadge(shown), lines, moreFold(others, (each) => regressionEntry(timeline, each)));
}

/** An improvement, or a difference that is not confirmed. */
function differenceEntry(timeline, change) {
  const { row, to, mended } = change;
  const isFix = mended?.status === "fixed" && mended.until === to;
  const mend = mended && [
    isFix ? "fixes " : "partly mends ",
    link(regressionAddress(timeline, mended), `the regression of ${timeline.columns[mended.to].label}`),
  ];
  return entry(row, seriesAddress(row), sizeBadge(change), [
    measureOf(timeline, row, change),
    [sinceWords(timeline, change), causeWords(change), mend],
  ]);
}

/** A workload that stops running takes all its metrics along, and one line is enough to say so. */
function groupedBreaks(breaks) {
  return groupBy(breaks, ({ row, to, verdict }) => [row.family.name, row.params, to, verdict].join());
}

function breakEntry(timeline, group, facts = []) {
  const [{ row, verdict, reason }] = group;
  const metrics = group.map((each) => timeline.metrics[each.row.metric].title).join(", ");
  const size = badge(BREAKS[verdict], `size ${verdict === "error" ? "failed" : "steady"}`);
  const isBroken = verdict === "error" || verdict === "now_skipped";
  return entry(row, seriesAddress(row), size, [[metrics, ...facts]], isBroken && reason && note(code(reason)));
}

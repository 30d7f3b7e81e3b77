// One line in a list for a regression, another change or a failure, and the links within it.
"use strict";

const BREAKS = { error: "fails", now_skipped: "skipped", fixed: "works again", new: "now runs" };

function revisionLink(timeline, index) {
  const { label, subject, date } = timeline.columns[index];
  const title = [subject, date].filter(Boolean).join("\n");
  return el("a", { href: releaseAddress(timeline, index), title }, label);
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
  const words =
    found.verdict === "unchanged"
      ? formatTimes(found.ratio).replace("Infinity×", "from 0")
      : `${arrow(found)} ${formatChange(found)}`;
  return badge(words, `size ${toneOf(found)}`);
}

function entry(row, href, size, lines, ...rest) {
  const title = el("a", { href, class: "title", title: row.name }, familyWords(row.family), paramsOf(row));
  const what = [el("div", {}, title, frozenBadge(row)), lines.map((facts) => note(joined(facts))), rest];
  return el("li", { class: "entry", "data-name": row.name }, size, el("div", { class: "what" }, what));
}

function measureOf(timeline, row, found) {
  const words = [timeline.metrics[row.metric].title, formatValues(found, row.unit)];
  return [words.join(" "), caveatOf(found), found.isIndicator && "an indicator"];
}

// Whether no revision but the later one can have brought a change.
function isPinned(timeline, from, to) {
  return from === to - 1 && !timeline.columns[to].isAfterGap;
}

function sinceWords(timeline, { from, to, shape }) {
  if (shape === "creep") return ["slow creep from ", revisionSpan(timeline, from, to)];
  if (!isPinned(timeline, from, to)) return ["between ", revisionLink(timeline, from), " and ", revisionLink(timeline, to)];
  return ["since ", revisionLink(timeline, to)];
}

function causeWords(change) {
  return change.cause !== "unknown" && `cause: ${causeOf(change)}`;
}

function statusWords(timeline, { status, until, mends }) {
  const isPlaced = mends.at(-1)?.to === until && mends.at(-1).from === until - 1;
  if (status === "fixed") return [isPlaced ? "fixed in " : "fixed by ", revisionLink(timeline, until)];
  const isLast = until === timeline.columns.length - 1;
  return isLast ? "still open" : ["open when last compared, in ", revisionLink(timeline, until)];
}

function moreWords(others) {
  return others.length > 0 && `and ${others.length} more series`;
}

/** A regression as it began, by the first of these cases. The others unfold from it. */
function riseEntry(timeline, [change, ...others]) {
  const facts = [sinceWords(timeline, change), causeWords(change), statusWords(timeline, change)];
  const open = others.filter(({ status }) => status === "open").length;
  const rest = () => entryList(others, (each) => riseEntry(timeline, [each]));
  const more = others.length > 0 && fold([moreWords(others), open > 0 && ` (${open} still open)`], rest);
  const lines = [measureOf(timeline, change.row, change), facts];
  return entry(change.row, regressionAddress(timeline, change), sizeBadge(change), lines, more);
}

/** A regression as it is now: by what is left of it, or else as it began. */
function regressionEntry(timeline, cases) {
  const [change, ...others] = cases;
  const { row, left } = change;
  if (!left) return riseEntry(timeline, cases);
  // The order goes by its own share, so a larger figure further down needs its reason.
  const hasGrown = row.changes.some((later) => later.status === "open" && later.from >= change.to && later.to <= left.to);
  const added = hasGrown && left.ratio > change.ratio ? ", then it rose again" : "";
  const then = left.to !== change.to && Number.isFinite(change.ratio) && `, at first ${formatTimes(change.ratio)}${added}`;
  const isLast = left.to === timeline.columns.length - 1;
  return entry(row, regressionAddress(timeline, change), sizeBadge(left), [
    [...measureOf(timeline, row, left), change.isIndicatorNow && "its own rise is an indicator", moreWords(others)],
    [[sinceWords(timeline, change), then], causeWords(change), !isLast && statusWords(timeline, change)],
  ]);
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

function disagreementsNote(timeline) {
  const count = timeline.disagreements.length;
  const href = address("changes", { show: "hardware" });
  return count > 0 && note("Hardware disagrees on ", link(href, plural(count, "comparison")), ".");
}

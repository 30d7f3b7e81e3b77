// One regression, told by one of its series.
"use strict";

function regressionView(timeline) {
  needCells(timeline);
  const change = chosenRegression(timeline);
  const { row, group } = change;
  const others = group.cases.filter((each) => each !== change);
  return [
    el("h1", {}, familyWords(row.family), paramsOf(row), frozenBadge(row)),
    regressionLead(timeline, change),
    el(
      "dl",
      { class: "facts" },
      fact("What to do", remedies(timeline, change)),
      fact("Cause", causeFacts(timeline, change)),
      fact("Where the cost went", costFacts(timeline, change)),
      fact("Mended", mendFacts(timeline, change)),
      fact("Reproduce it", reproduction(timeline, change)),
      fact("The benchmark", benchmarkFacts(timeline, row)),
    ),
    seriesChart(timeline, [row], change),
    others.length > 0 &&
      section(
        `${plural(others.length, "more series")} got worse with it`,
        entryList(others, (each) => regressionEntry(timeline, [each])),
      ),
  ];
}

/** The address may name any revision of the rise, since slow creep goes on and backfills narrow. */
function chosenRegression(timeline) {
  const at = chosenColumn(timeline, "in", -1);
  const rows = timeline.rows.filter((row) => row.name === query("name"));
  const holding = rows
    .flatMap((row) => row.changes)
    .filter(({ group, from, to }) => group && from < at && at <= to);
  const found = holding.find(({ to }) => to === at) ?? holding[0];
  if (found) return found;
  const error = new UnknownInAddress(`The record has no regression of ${query("name")} in ${query("in")}.`);
  throw Object.assign(error, { way: rows[0] && link(seriesAddress(rows[0]), "See that series") });
}

function fact(title, content) {
  return el("div", {}, el("dt", {}, title), el("dd", {}, content));
}

function regressionLead(timeline, change) {
  const { row, from, to, shape, left, status } = change;
  const [good, bad] = [from, to].map((at) => revisionLink(timeline, at));
  const step = isPinned(timeline, from, to) ? [" in ", bad] : [" between ", good, " and ", bad];
  const when = shape === "creep" ? [" by slow creep from ", good, " to ", bad] : step;
  const size = Number.isFinite(change.ratio) ? `became ${formatChange(change)}` : "rose from 0";
  const figures = [change, left?.to !== to && left].filter(Boolean);
  return el(
    "section",
    { class: "verdict", "data-status": status },
    el("h2", {}, `${timeline.metrics[row.metric].title} ${size}`, when, ", and is ", statusWords(timeline, change)),
    figures.map((found) => figureLine(timeline, row, found)),
  );
}

function figureLine(timeline, row, found) {
  const ends = [revisionLink(timeline, found.to), " against ", revisionLink(timeline, found.from)];
  const facts = [ends, found.ratio !== null && formatValues(found, row.unit), timeline.columns[found.to].date];
  const slight = found.verdict === "unchanged" && " It is under the threshold, but not yet half of the way back.";
  const words = el("div", { class: "what" }, el("div", {}, joined(facts)), note(describeEvidence(found), slight));
  return el("div", { class: "entry figure-line" }, sizeBadge(found), words);
}

/** The sentences are Python's, and the same as in the terminal and in issues. */
function remedies(timeline, change) {
  const { status, group, pin, isIndicatorNow } = change;
  const { advice: settings = [], of } = group.explanation ?? {};
  const told = ([words, toCopy]) => [p(prose(words)), toCopy && commandBox(toCopy)];
  const parts = [
    isIndicatorNow && p("Its own rise is only an indicator, so it earns no pin."),
    change.advice.map(told),
    !pin && status === "fixed" && p("It is gone in ", revisionLink(timeline, change.until), "."),
    settings.length > 0 && of !== change && note("As tried on ", explainedLink(timeline, of), ":"),
    settings.map(told),
  ];
  return parts.flat().some(Boolean) ? parts : p("No workaround is known.");
}

function explainedLink(timeline, change) {
  return link(regressionAddress(timeline, change), change.row.name);
}

function causeFacts(timeline, change) {
  const { from, to, cause, blame, culprit, title, nightly, shape } = change;
  const [before, after] = [from, to].map((at) => timeline.columns[at]);
  const commit = culprit && (after.upstream ? link(`${site.github}/commit/${culprit}`, code(culprit.slice(0, 10))) : code(culprit));
  const unknown = shape === "creep" ? "No one step is large enough to blame." : prose("`jaxwatch confirm` looks for it.");
  const reason = blame || (cause === "unknown" ? unknown : "Nothing else differs between the two.");
  return [
    p(el("b", {}, causeOf(change)), cause === "jaxlib" && ", which holds XLA"),
    commit && p("It comes with commit ", commit, title && `: ${title}`),
    !culprit && after.subject && isPinned(timeline, from, to) && p(revisionLink(timeline, to), `: ${after.subject}`),
    nightly && p(`The first nightly that has it is ${nightly}.`),
    note(reason),
    spanNote(timeline, before, after),
  ];
}

function spanNote(timeline, before, after) {
  const [oldLib, newLib] = [before, after].map((column) => column.packages.jaxlib);
  const jaxlib = oldLib && newLib && (oldLib === newLib ? `jaxlib ${oldLib} on both` : `jaxlib ${oldLib} → ${newLib}`);
  const href = `${site.github}/compare/${before.upstream}...${after.upstream}`;
  return note(joined([jaxlib, after.upstream && link(href, "The commits in between, on GitHub")]));
}

function costFacts(timeline, change) {
  const { row, phase, group } = change;
  const inPhase = phase && p("Phase: ", el("b", {}, phase));
  if (!group.explanation)
    return [
      inPhase,
      note("It has not been profiled.", row.isInSuite && " This finds the costs, and looks for a workaround:"),
      row.isInSuite && commandBox(explainCommand(timeline, change)),
    ];
  const { costs, onCosts, of } = group.explanation;
  const rows = costs.map(([name, ...values]) => [code(name), ...values]);
  return [
    inPhase,
    of !== change && note("As profiled on ", explainedLink(timeline, of), "."),
    rows.length > 0 && table(["Place", ...[of.from, of.to].map((at) => revisionLink(timeline, at))], rows, "costs"),
    onCosts && note(prose(onCosts)),
  ];
}

function mendFacts(timeline, { mends, status, until }) {
  const lines = mends.map((step) => {
    const words = status === "fixed" && step.to === until ? "fixes it" : "mends it in part";
    return p(revisionLink(timeline, step.to), ` ${words}: ${formatChange(step)} than `, revisionLink(timeline, step.from), ".");
  });
  if (status === "open") return lines.length ? lines : p("Not yet.");
  const isCrept = mends.at(-1)?.to !== until;
  return [lines, isCrept && p("It is gone by ", revisionLink(timeline, until), ", in steps too small to list.")];
}

function reproduction(timeline, change) {
  const { row, from, left, until } = change;
  if (!row.isInSuite) return p("This benchmark is no longer in the suite, so no command reproduces it.");
  return [
    commandBox(compareCommand(timeline, left ?? change, row)),
    !left && [note("And that it is gone:"), commandBox(compareCommand(timeline, { from, to: until }, row))],
    row.age > 0 && note("The benchmark has been edited since. The command measures today's version."),
  ];
}

function benchmarkFacts(timeline, row) {
  const { family } = row;
  return [
    family.details.map((text) => p(prose(text))),
    note(prose(`${timeline.metrics[row.metric].title}: ${timeline.metrics[row.metric].definition}`)),
    note(joined([link(familyAddress(family), `${family.title} and its code`), link(seriesAddress(row), "This series' values")])),
  ];
}

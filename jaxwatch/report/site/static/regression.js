// One regression, told by one of its series.
"use strict";

function regressionView(timeline) {
  needCells(timeline);
  const change = chosenRegression(timeline);
  const { row, group } = change;
  const others = group.filter((each) => each !== change).map((each) => [each]);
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
    regressionSections(timeline, others, ["Got worse with it, and still open", "Got worse with it, and fixed"], 2 * FEW),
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
  const [good, bad] = [from, to].map((at) => datedLink(timeline, at));
  const step = isPinned(timeline, from, to) ? [" in ", bad] : [" between ", good, " and ", bad];
  const when = shape === "creep" ? [" by slow creep from ", good, " to ", bad] : step;
  const size = Number.isFinite(change.ratio) ? `became ${formatChange(change)}` : "rose from 0";
  const figures = [change, left?.to !== to && left].filter(Boolean);
  return el(
    "section",
    { class: "verdict", "data-status": status },
    el("h2", {}, `${timeline.metrics[row.metric].title} ${size}`, when, ", and is ", statusWords(timeline, change)),
    figures.map((found) => figureLine(timeline, row, found)),
    change.disagreement && p(describeDisagreement(timeline, change.disagreement)),
  );
}

function describeDisagreement(timeline, { from, to, ratios }) {
  // What follows a processor's name in round brackets is its machine's size, which is on "Method".
  const each = Object.entries(ratios).map(([hardware, ratio]) => `${formatTimes(ratio)} on ${hardware.replace(/ \(\d+ cores.*/, "")}`);
  return ["It depends on the processor. From ", revisionSpan(timeline, from, to), ` it is ${each.join(", and ")}.`];
}

function figureLine(timeline, row, found) {
  const ends = [revisionLink(timeline, found.to), " against ", revisionLink(timeline, found.from)];
  const facts = [ends, found.ratio !== null && formatValues(found, row.unit), timeline.columns[found.to].date];
  const slight = found.verdict === "unchanged" && " It is under the threshold, but not yet half of the way back.";
  const words = el("div", { class: "what" }, el("div", {}, joined(facts)), note(describeEvidence(found), slight));
  return el("div", { class: "entry figure-line" }, sizeBadge(found), words);
}

/** The sentences are Python's, and the same as in issues. */
function remedies(timeline, change) {
  const { status, pin, attempts, fixedByRelease } = change;
  const told = ([words, toCopy]) => [p(prose(words)), toCopy && commandBox(toCopy)];
  const hasPrice = isNumber(pin?.at) && pin.at < timeline.columns.length - 1 && (status === "open" || pin.advice[1].includes("=="));
  const parts = [
    isIndicator(change.relevanceNow) && p("Its own rise is only an indicator, so it earns no pin."),
    !pin && status === "fixed" && p("It is gone in ", fixedByRelease ? `JAX ${fixedByRelease}` : datedLink(timeline, change.until), "."),
    attempts.map(({ on, advice }) => el("div", { class: "attempt" }, note("Tried on this series, on ", revisionLink(timeline, on), ":"), advice.map(told))),
    pin && told(pin.advice),
    hasPrice && note(link(upgradeAddress(timeline, timeline.columns.length - 1, pin.at, ""), "What else changes by going back to it")),
  ];
  const isUntried = status === "open" && !change.worksOn.length && !attempts.length;
  return [isUntried && p("No flag has been tried on this series."), parts];
}

function causeFacts(timeline, change) {
  const { from, to, cause, blame, culprit, title, nightly, shape } = change;
  const after = timeline.columns[to];
  const commit = culprit && (after.upstream ? link(`${site.github}/commit/${culprit}`, code(culprit.slice(0, 10))) : code(culprit));
  const unknown = shape === "creep" ? "No one step is large enough to blame." : prose("`jaxwatch confirm` looks for it.");
  const reason = blame || (cause === "unknown" ? unknown : "Nothing else differs between the two.");
  return [
    p(el("b", {}, causeOf(change)), cause === "jaxlib" && ", which holds XLA"),
    commit && p("It comes with commit ", commit, title && `: ${title}`),
    !culprit && after.subject && isPinned(timeline, from, to) && p(revisionLink(timeline, to), `: ${after.subject}`),
    change.onMain && onMainFacts(change.onMain),
    nightly && p(`The first nightly that has it is ${nightly}.`),
    note(reason),
    spanNote(timeline, from, to),
  ];
}

function onMainFacts({ base, head, commit, isMost, date, subject, ratio, page }) {
  const onGitHub = (hash) => link(`${site.github}/commit/${hash}`, code(hash.slice(0, 8)));
  const where = commit ? ["with commit ", onGitHub(commit)] : ["after commit ", code(base), " and by commit ", onGitHub(head)];
  const isMerge = commit && !commit.startsWith(head);
  const when = isMerge ? ` (merged ${date})` : ` (${date}${subject && `, “${subject}”`})`;
  return p(`On JAX's main branch ${isMost ? "it" : "a part of it"} comes `, where, when, ", where it ", link(page, `becomes ${formatChange({ ratio })}`), ".");
}

function spanNote(timeline, from, to) {
  const [before, after] = [from, to].map((at) => timeline.columns[at]);
  const [older, newer] = from < to ? [before, after] : [after, before];
  const [oldLib, newLib] = [before, after].map((column) => column.packages.jaxlib);
  const jaxlib = oldLib && newLib && (oldLib === newLib ? `jaxlib ${oldLib} on both` : `jaxlib ${oldLib} → ${newLib}`);
  const href = `${site.github}/compare/${older.upstream}...${newer.upstream}`;
  return note(joined([jaxlib, after.upstream && link(href, "The commits in between, on GitHub")]));
}

function costFacts(timeline, change) {
  const { row, phase, profile, group, from, to } = change;
  const inPhase = phase && p("Phase: ", el("b", {}, phase));
  if (!profile) {
    const other = group.find((each) => each.profile?.costs.length);
    const title = other && [`${timeline.metrics[other.row.metric].title} of `, familyWords(other.row.family), paramsOf(other.row)];
    return [
      inPhase,
      p("This series has not been profiled.", row.isInSuite && " The command finds its costs, and looks for a workaround."),
      row.isInSuite && projectCommand(timeline, explainCommand(timeline, change)),
      other && note("One that got worse with it has been: ", link(regressionAddress(timeline, other), title)),
    ];
  }
  const rows = profile.costs.map(([name, ...values]) => [code(name), ...values]);
  return [
    inPhase,
    rows.length > 0 && table(["Place", ...[from, to].map((at) => revisionLink(timeline, at))], rows, "costs"),
    profile.words && note(prose(profile.words)),
  ];
}

function mendFacts(timeline, { mends, status, until, fixedByRelease }) {
  const lines = mends.map((step) => {
    const words = status === "fixed" && step.to === until ? "fixes it" : "mends it in part";
    return p(revisionLink(timeline, step.to), ` ${words}: ${formatChange(step)} than `, revisionLink(timeline, step.from), ".");
  });
  if (status === "open") return lines.length ? lines : p("Not yet.");
  if (fixedByRelease) return [lines, p(`JAX's releases show it gone by ${fixedByRelease}. No commit has been measured that ends it.`)];
  const isCrept = mends.at(-1)?.to !== until;
  return [lines, isCrept && p("It is gone by ", revisionLink(timeline, until), ", in steps too small to list.")];
}

function reproduction(timeline, change) {
  const { row, from, left, until } = change;
  if (!row.isInSuite) return p("This benchmark is no longer in the suite, so no command reproduces it.");
  return [
    projectCommand(timeline, compareCommand(timeline, left ?? change, row)),
    !left && !change.fixedByRelease && [note("Then, to see that it is gone:"), commandBox(compareCommand(timeline, { from, to: until }, row))],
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

// "Upgrade check": what gets better and worse between any two releases. Python has judged each pair.
"use strict";

function upgradeView(timeline) {
  const { columns } = timeline;
  const heading = el("h1", {}, "Upgrade check");
  if (!timeline.isReleases || columns.length < 2)
    return [heading, note("It takes two measured releases.")];
  const to = chosenColumn(timeline, "to", columns.length - 1);
  const from = chosenColumn(timeline, "from", to === 0 ? 1 : (to < 0 ? columns.length : to) - 1);
  // Spelt out, so that a shared address means the same after the next release.
  amendAddress({ from: columns[from]?.label ?? query("from"), to: columns[to]?.label ?? query("to") });
  const swap = () => {
    amendAddress({ from: query("to"), to: query("from") });
    redraw();
  };
  const frame = [
    heading,
    controls(
      revisionMenu(timeline, "From", "from", from),
      revisionMenu(timeline, "To", "to", to),
      el("button", { type: "button", name: "swap", click: swap }, "Swap"),
    ),
  ];
  if (from < 0 || to < 0) return [frame, unmeasuredProblem(timeline, from < 0 ? "from" : "to")];
  if (from === to) return [frame, problem("Choose two different releases.")];
  return [frame, upgradeAnswer(timeline, from, to)];
}

function upgradeAnswer(timeline, from, to) {
  const [low, high] = [Math.min(from, to), Math.max(from, to)];
  needCells(timeline);
  const { answers, felt, up, down } = dataOf(timeline.upgrades[high])[low];
  const found = answers.map((answer) => answerFor(timeline, answer, from, to)); // In order of harm.
  for (const each of found.slice(felt)) each.isIndicator = isConfirmed(each);
  const ofVerdict = (...wanted) => found.filter(({ verdict }) => wanted.includes(verdict));
  const byStep = (verdict) => groupBy(ofVerdict(verdict), ({ step }) => step?.group ?? step?.to);
  const ofTurn = (...verdicts) => groupedBreaks(ofVerdict(...verdicts));
  const stepEntry = (group) => answerEntry(timeline, group, from < to);
  const turnEntry = (group) => breakEntry(timeline, group);
  return [
    verdictBox(timeline, from < to ? up : down, from, to, "h2", spanNote(timeline, timeline.columns[low], timeline.columns[high])),
    listSection("failing", "Fails", ofTurn("error"), turnEntry),
    listSection("worse", "Gets worse", byStep("regression"), stepEntry),
    listSection("skipped", "No longer runs, or is no longer measured", ofTurn("now_skipped"), turnEntry),
    listSection("better", "Gets better", byStep("improvement"), stepEntry),
    foldedSection("working", "Starts to run", ofTurn("fixed", "new"), turnEntry),
    foldedSection("unconfirmed", "Differences that may be noise", ofVerdict("unconfirmed").sort(bySize), (each) => stepEntry([each])),
    foldedSection("same", "No step", ofVerdict("unchanged").sort(bySize), (each) => stepEntry([each])),
    section("On your own machine", commandBox(compareCommand(timeline, { from, to }))),
  ];
}

/** An answer goes from the earlier release to the later, so a downgrade reads it backwards. */
function answerFor(timeline, [number, verdict, evidence, ratio, step], from, to) {
  const row = timeline.rows[number];
  const read = from < to ? { verdict, ratio } : { verdict: site.opposites[verdict] ?? verdict, ratio: 1 / ratio };
  return { row, evidence, ...read, reason: row.notes[to], values: [row.values[from], row.values[to]], step: timeline.changes[step] };
}

/** The series that one step moved. The others unfold from the first. */
function answerEntry(timeline, [found, ...others], isUpgrade) {
  const { row, step } = found;
  const regression = step?.group ? step : step?.mended;
  const href = regression ? regressionAddress(timeline, regression) : seriesAddress(row);
  const lines = [measureOf(timeline, row, found), isConfirmed(found) && stepWords(timeline, step, isUpgrade)];
  const rest = () => entryList(others, (each) => answerEntry(timeline, [each], isUpgrade));
  return entry(row, href, sizeBadge(found), lines.filter(Boolean), others.length > 0 && fold(moreWords(others), rest));
}

function stepWords(timeline, step, isUpgrade) {
  if (!step) return ["No one step accounts for it"];
  const release = revisionLink(timeline, step.to);
  if (!step.group) {
    const gain = step.mended ? "the fix in " : "the gain in ";
    return [[isUpgrade ? "mostly by " : "gives up ", gain, release], causeWords(step)];
  }
  if (!isUpgrade) return [["avoids the regression in ", release], causeWords(step)];
  const { of, advice } = step.group.explanation ?? {};
  const hasWorkaround = of === step && advice.some(([, toCopy]) => toCopy);
  return [
    sinceWords(timeline, step),
    causeWords(step),
    statusWords(timeline, step),
    step.status === "fixed" && step.pin && code(step.pin),
    hasWorkaround && link(regressionAddress(timeline, step), "has a workaround"),
  ];
}

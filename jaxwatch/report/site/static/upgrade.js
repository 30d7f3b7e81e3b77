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
      kindBoxes(timeline),
    ),
  ];
  if (from < 0 || to < 0) return [frame, unmeasuredProblem(timeline, from < 0 ? "from" : "to")];
  if (from === to) return [frame, problem("Choose two different releases.")];
  return [frame, upgradeAnswer(timeline, from, to)];
}

function upgradeAnswer(timeline, from, to) {
  needCells(timeline);
  const picked = pickedKinds(timeline);
  const conclusions = upgradeConclusions(timeline, from, to);
  const found = upgradeAnswers(timeline, from, to, picked);
  const ofVerdict = (...wanted) => found.filter(({ verdict }) => wanted.includes(verdict));
  const stepEntry = (group) => answerEntry(timeline, group, from, to);
  const steps = (verdict) => rankedList(byCause(ofVerdict(verdict)), ([first]) => first.relevance, stepEntry, 2 * FEW);
  const singles = (own) => entryList(own, (each) => stepEntry([each]));
  const ofTurn = (...verdicts) => groupedBreaks(ofVerdict(...verdicts));
  const turns = (groups) => entryList(groups, (group) => breakEntry(timeline, group));
  return [
    (picked.length ? picked : [""]).map((kind) => verdictBox(timeline, conclusions[kind], { from, to, kind })),
    picked.length > 0 && titled("hunt", "Programs of any kind", huntBlock(timeline, from, to)),
    spanNote(timeline, from, to),
    !picked.length && kindsSection(timeline, conclusions, from, to),
    titled("failing", "Fails", turns(ofTurn("error"))),
    titled("worse", "Gets worse", steps("regression")),
    titled("skipped", "No longer runs, or is no longer measured", turns(ofTurn("now_skipped"))),
    titled("better", "Gets better", steps("improvement")),
    foldedSection("working", "Starts to run", ofTurn("fixed", "new"), turns),
    foldedSection("unconfirmed", "Differences that may be noise", ofVerdict("unconfirmed").sort(bySize), singles),
    foldedSection("same", "No step", ofVerdict("unchanged").sort(bySize), singles),
    section(
      "Your own script",
      p("Only your own program gives your answer. Put its path in place of ", code("your_script.py"), "."),
      projectCommand(timeline, ownScriptCommand(timeline, from, to)),
    ),
  ];
}

function upgradeTable(timeline, from, to) {
  return dataOf(timeline.upgrades[Math.max(from, to)])[Math.min(from, to)];
}

/** By kind of program, and for all under "". A downgrade has compared what the upgrade has. */
function upgradeConclusions(timeline, from, to) {
  const { up, down } = upgradeTable(timeline, from, to);
  return from < to ? up : Object.fromEntries(Object.keys(up).map((kind) => [kind, { ...up[kind], ...down[kind] }]));
}

/** The answers of the picked kinds' series. Those that differ are in order of harm. */
function upgradeAnswers(timeline, from, to, picked) {
  const isPicked = ([row]) => !picked.length || picked.includes(timeline.rows[row].kind);
  return upgradeTable(timeline, from, to).answers.filter(isPicked).map((answer) => answerFor(timeline, answer, from, to));
}

/** An answer goes from the earlier revision to the later, so a downgrade reads it backwards. */
function answerFor(timeline, [number, verdict, evidence, ratio, relevance, step, ...own], from, to) {
  const row = timeline.rows[number];
  const values = own.length ? (from < to ? own : own.reverse()) : [row.values?.[from], row.values?.[to]];
  if (from > to) [verdict, ratio] = [site.opposites[verdict] ?? verdict, ratio === null ? null : 1 / ratio];
  return { row, verdict, evidence, ratio, relevance, values, reason: row.notes?.[to], step: timeline.changes[step] };
}

/** Series are one entry where one regression, its fix, or one step of one layer moved them. */
function byCause(answers) {
  return groupBy(answers, ({ row, step }) => {
    const isShared = step && step.cause !== "unknown" && step.from === step.to - 1;
    return step?.group ?? (isShared ? `${step.to} ${step.cause}` : `${step?.to} ${row.family.name}`);
  });
}

/** One line for each kind of program, which leads to its own answer. */
function kindsSection(timeline, conclusions, from, to) {
  const lines = Object.entries(timeline.kinds).map(([kind, title]) => {
    const { verdict, compared, missed, moved, leads } = conclusions[kind];
    const found = leads.map((lead) => answerFor(timeline, lead, from, to));
    const sides = [true, false].map((isWorse, side) => {
      const lead = found.find((each) => isForTheWorse(each) === isWorse);
      if (!moved[side]) return lead || (isWorse && verdict === "mixed") ? "only indicators" : compared > 0 && "none";
      if (lead.verdict in BREAKS) return `${moved[side]} (one ${BREAKS[lead.verdict]})`;
      return `${moved[side]} (${timeline.metrics[lead.row.metric].title.toLowerCase()} ${moved[side] > 1 ? "up to " : ""}${formatChange(lead).replace(/ (worse|better)$/, "")})`;
    });
    return [link(upgradeAddress(timeline, from, to, kind), title), verdictBadge(verdict), `${compared} of ${compared + missed}`, ...sides];
  });
  return titled("kinds", "By kind of program", lines.length > 0 && table(["Kind", "Verdict", "Compared", "Get worse", "Get better"], lines, "stacks"));
}

/** The series that one step moved. The others unfold from the first. */
function answerEntry(timeline, [found, ...others], from, to) {
  const { row, step } = found;
  const regression = step?.group ? step : step?.mended;
  const href = regression ? regressionAddress(timeline, regression) : seriesAddress(row);
  const lines = [measureOf(timeline, row, found), isConfirmed(found) && stepWords(timeline, step, from, to)];
  return entry(row, href, sizeBadge(found), lines.filter(Boolean), moreFold(others, (each) => answerEntry(timeline, each, from, to)));
}

function stepWords(timeline, step, from, to) {
  const isUpgrade = from < to;
  if (!step) return ["No one step accounts for it"];
  const [first, last] = [step.from, step.to].map((at) => revisionLink(timeline, at));
  const release = isPinned(timeline, step.from, step.to) ? ["in ", last] : ["between ", first, " and ", last];
  if (!step.group) {
    const gain = step.mended ? "the fix " : "the gain ";
    return [[isUpgrade ? "mostly by " : "gives up ", gain, release], causeWords(step)];
  }
  if (!isUpgrade) return [["avoids the regression ", release], causeWords(step)];
  const { label } = timeline.columns[to];
  return [
    sinceWords(timeline, step),
    causeWords(step),
    statusWords(timeline, step),
    step.worksOn.includes(label) && link(regressionAddress(timeline, step), `has a workaround on ${label}`),
  ];
}

// The conclusion on a move between two revisions, in words. Python has drawn it.
"use strict";

// What stands between the two revisions in a headline, and the rule for it.
const VERDICTS = {
  worse: ["is worse than", "Something gets worse, and nothing that matters as much gets better."],
  mixed: ["is partly worse and partly better than", "Something gets worse, and something that matters as much gets better."],
  better: ["is better than", "Something gets better and nothing worse, and what was not compared is unlikely to hide much."],
  same: ["measures the same as", "Nothing changes, and what was not compared is unlikely to hide much."],
  unknown: ["has no verdict against", "Nothing is known to get worse, but what was not compared could hide it."],
};

/** The verdict, the finding that leads in each direction, and what was not compared. */
function verdictBox(timeline, conclusion, from, to, tag, ...rest) {
  const headline = [
    timeline.isReleases ? "JAX " : "Commit ",
    revisionLink(timeline, to),
    ` ${VERDICTS[conclusion.verdict][0]} `,
    revisionLink(timeline, from),
    timeline.isReleases && site.library && ` for ${site.library}`,
  ];
  const failed = [from, to].map((at) => timeline.columns[at]).filter((each) => each.installFailure);
  return el(
    "section",
    { class: "verdict", "data-verdict": conclusion.verdict },
    el(tag, {}, headline),
    p(describeFindings(conclusion)),
    failed.map((each) => note(`${each.label} could not be installed: `, code(each.installFailure))),
    entryList(conclusion.leads, (lead) => leadEntry(timeline, lead)),
    notComparedList(conclusion.notCompared),
    rest,
  );
}

function describeFindings({ compared, worse, better, leads }) {
  if (!compared) return "No series was compared between the two.";
  const among = `in the ${plural(compared, "series")} compared`;
  if (!leads.length) return `No change ${among}.`;
  const counts = `${plural(worse, "finding")} for the worse and ${better} for the better, ${among}.`;
  const isWorseFelt = leads.some((lead) => !lead.isIndicator && !["improvement", "fixed"].includes(lead.verdict));
  return counts + (worse && !isWorseFelt ? " Among those, only indicators get worse." : "");
}

function leadEntry(timeline, lead) {
  const found = { ...lead, row: timeline.rows[lead.row], step: timeline.changes[lead.step] };
  return lead.verdict in BREAKS ? breakEntry(timeline, [found]) : answerEntry(timeline, [found], lead.from < lead.to);
}

/** One line for each reason, with the one that can hide most first. */
function notComparedList(reasons) {
  const lines = reasons.map(({ why, count, first }) =>
    el("li", {}, `${plural(count, "series")}: ${why}. `, count > 1 && "One is ", code(first)),
  );
  return lines.length > 0 && el("div", { class: "not-compared" }, el("b", {}, "Not compared"), el("ul", {}, lines));
}

// The conclusion on a move between two revisions, in words. Python has drawn it.
"use strict";

// What stands between the two revisions in a headline, and the rule for it.
const VERDICTS = {
  worse: ["is worse than", "Something gets worse, and nothing that matters as much gets better."],
  mixed: ["against", "Something gets worse, and something that matters as much gets better."],
  better: ["is better than", "Something gets better and nothing worse, and every run time and first call was compared, outside the full tier."],
  same: ["measures the same as", "Nothing changes, and every run time and first call was compared, outside the full tier."],
  unknown: ["has no verdict against", "Nothing is known to get worse, but what was not compared could hide it."],
};

const COSTS = { warm: "Warm calls", first: "Compiling and first calls", memory: "Memory" };
const TIER_NOUNS = { programs: "real program", found: "found reproducer", full: "full-tier benchmark" };

/** The verdict on all benchmarks or on one kind, what was not compared, and what moves most. */
function verdictBox(timeline, conclusion, { from, to, kind, tag = "h2" }, ...rest) {
  const failed = [from, to].map((at) => timeline.columns[at]).filter((each) => each.installFailure);
  const leads = conclusion.leads.map((lead) => answerFor(timeline, lead, from, to));
  const leadEntry = (lead) => (lead.verdict in BREAKS ? breakEntry(timeline, [lead]) : answerEntry(timeline, [lead], from, to));
  const [large, small] = [true, false].map((matters) => conclusion.notCompared.filter((gap) => gap.matters === matters));
  const gapList = (gaps) => el("ul", {}, gaps.map((gap) => gapLine(timeline, gap, from > to, kind)));
  return el(
    "section",
    { class: "verdict", "data-verdict": conclusion.verdict },
    el(tag, {}, kind && `${timeline.kinds[kind]}: `, headline(timeline, conclusion, from, to)),
    p(describeFindings(conclusion), !kind && describeHunt(timeline, from, to)),
    failed.map((each) => note(`${each.label} could not be installed: `, code(each.installFailure))),
    large.length > 0 && el("div", { class: "not-compared" }, el("b", {}, "Not compared, so a regression may hide here"), gapList(large)),
    costTable(conclusion.costs),
    entryList(leads, leadEntry),
    !kind && huntBlock(timeline, from, to),
    small.length > 0 && fold("Not compared, and not needed for a verdict", () => gapList(small), { class: "lesser" }),
    rest,
  );
}

function headline(timeline, conclusion, from, to) {
  return [
    timeline.isReleases ? "JAX " : "Commit ",
    datedLink(timeline, to),
    ` ${VERDICTS[conclusion.verdict][0]} `,
    revisionLink(timeline, from),
    timeline.isReleases && site.library && ` for ${site.library}`,
    conclusion.verdict === "mixed" && `: ${describeMixture(conclusion)}`,
  ];
}

/** "Mixed" alone tells a reader nothing. And while nothing is known to be worse, what is missing leads. */
function describeMixture({ moved: [worse, better], compared, missed }) {
  if (missed && !worse) return `${missed} of ${plural(compared + missed, "benchmark")} ${missed > 1 ? "were" : "was"} not compared`;
  if (!(worse + better)) return "only indicators change";
  return `${worse || "none"} of ${plural(compared, "benchmark")} ${worse > 1 ? "get" : "gets"} noticeably worse, and ${better || "none"} better`;
}

function describeFindings({ verdict, compared, missed, moved: [worse, better], leads }) {
  if (!compared) return "No benchmark was compared between the two.";
  const among = `the ${plural(compared, "benchmark")} compared`;
  if (!leads.length) return `Nothing changes in ${among}.`;
  if (!(worse + better)) return `Only indicators change in ${among}: sizes, counts, or differences too small to feel.`;
  const isInHeadline = verdict === "mixed" && (worse || !missed);
  const counts = `Of ${among}, ${worse || "none"} ${worse > 1 ? "get" : "gets"} noticeably worse and ${better || "none"} better. `;
  return [!isInHeadline && counts, !worse && verdict === "mixed" && "Some indicators get worse."];
}

function costTable(costs) {
  const cell = ([count, ratio] = []) => (count ? `${count} (${count > 1 ? "up to " : ""}${formatChange({ ratio }).replace(/ (worse|better)$/, "")})` : "none");
  const lines = Object.entries(COSTS).filter(([cost]) => costs[cost]).map(([cost, title]) => [title, cell(costs[cost].worse), cell(costs[cost].better)]);
  return lines.length > 0 && table(["", "Benchmarks that get worse", "That get better"], lines);
}

function verdictBadge(verdict) {
  const tone = { worse: "worse medium", mixed: "worse small", better: "better medium", same: "better small" }[verdict];
  return badge(verdict === "unknown" ? "no verdict" : verdict, tone ?? "unconfirmed");
}

function isForTheWorse({ verdict }) {
  return !["improvement", "fixed"].includes(verdict);
}

/** How many were left out and why, the nearest releases that have them, and their names. */
function gapLine(timeline, { why, tier, benchmarks, isPartial, nearest }, isDowngrade, kind) {
  const pairs = nearest.map((ends) => {
    const [from, to] = isDowngrade ? ends.toReversed() : ends;
    return link(upgradeAddress(timeline, from, to, kind), `${timeline.columns[from].label} to ${timeline.columns[to].label}`);
  });
  const names = () =>
    el("ul", {}, benchmarks.map((number) => {
      const name = timeline.benchmarkNames[number];
      return el("li", {}, timeline.families[name] ? link(familyAddress(timeline.families[name]), familyWords(timeline.families[name])) : code(name));
    }));
  const words = `${isPartial ? "Some series of " : ""}${plural(benchmarks.length, TIER_NOUNS[tier] ?? "benchmark")}: ${why}.`;
  return el("li", {}, fold([words, pairs.length > 0 && [" Nearest that have them: ", joined(pairs, ", or "), "."]], names));
}

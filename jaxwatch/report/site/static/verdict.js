// The verdict on a move between two revisions, in words. Python has reached it.
"use strict";

const ADVICE = {
  safe: "a safe",
  "mostly safe": "a mostly safe",
  unsure: "an unproven",
  costly: "a risky",
};

function verdictBox(timeline, tally, from, to, tag, ...rest) {
  const move = !timeline.isReleases ? "step" : from < to ? "upgrade" : "downgrade";
  const headline = [
    timeline.isReleases ? "JAX " : "Commit ",
    revisionLink(timeline, to),
    ` is ${ADVICE[tally.advice]} ${move}`,
    timeline.isReleases && site.library && ` for ${site.library}`,
    [" from ", revisionLink(timeline, from)],
  ];
  const failed = [from, to].map((at) => timeline.columns[at]).filter((each) => each.installFailure);
  return el(
    "section",
    { class: "verdict", "data-advice": tally.advice },
    el(tag, {}, headline),
    p(describeTally(tally)),
    failed.map((each) => note(`${each.label} could not be installed: `, code(each.installFailure))),
    rest,
  );
}

function describeTally({ advice, expected, compared, unpaired, worse, costly, doubts }) {
  if (!compared && !worse) return "No series was compared between the two.";
  const felt = "a run time, a first call or memory";
  const gets = `${worse || "No"} series ${worse > 1 ? "get" : "gets"} worse`;
  const sentences = [
    `${gets}, of ${compared} compared.`,
    costly > 0 && `In ${costly}, ${felt} at least doubles, or the benchmark fails.`,
    advice === "mostly safe" && `None fails, and none doubles ${felt}.`,
    doubts > 0 && `For ${doubts} that may be worse, the record cannot tell.`,
    advice === "unsure" && compared < expected && `${expected - compared} are still to be compared.`,
    unpaired > 0 && `Noise can hide a step in the ${unpaired} without alternating pairs.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

// The machine's own drift: one reference case, timed on one fixed release between the revisions.
"use strict";

function driftSection(timeline) {
  const heading = el("h2", {}, "The machine's drift");
  const { drift, columns } = timeline;
  if (!drift) {
    const command = el("code", {}, "JAXWATCH_REFERENCE=latest asv run");
    return [heading, note("Not measured. ", command, " times a reference before each revision.")];
  }
  const curves = drift.curves.map(({ title, median, ratios }) => ({
    label: `${title}, median ${formatValue(median, "seconds")}`,
    unit: "times its median",
    points: ratios.map(([x, y]) => ({ x, y, words: `${columns[x].label}: ${formatTimes(y)}` })),
  }));
  const ticks = columns.map((column, x) => ({ x, words: column.label }));
  const title = `the ${revisionNoun(timeline)} that was measured next`;
  return [
    heading,
    el(
      "p",
      {},
      `Before each ${revisionNoun(timeline)}, one small scan was timed on JAX ${drift.release}. `,
      `Only the machine can move it, and it took ${describeDrift(drift)}. No value is corrected for that.`,
    ),
    el("div", { class: "figure drift" }, chart(curves, { title, ticks })),
  ];
}

function describeDrift(drift) {
  const ratios = drift.curves.flatMap((curve) => curve.ratios.map(([, ratio]) => ratio));
  const [low, high] = [Math.min(...ratios), Math.max(...ratios)].map(formatTimes);
  return `${low} to ${high} its median time`;
}

function driftNote(timeline) {
  const link = el("a", { href: address("method") }, "The machine's drift");
  return timeline.drift && note(link, `: an unchanging reference took ${describeDrift(timeline.drift)}.`);
}

/** The reference's timing that is most like this row's. Sizes and counts do not drift. */
function driftCurveFor(timeline, row) {
  const metric = row.metric === "run_time" ? row.metric : "first_call_time";
  return row.unit === "seconds" && timeline.drift?.curves.find((each) => each.metric === metric);
}

function describeDriftAt(curve, index) {
  const ratios = curve.ratios.filter(([x]) => x === index);
  return ratios.map(([, ratio]) => formatTimes(ratio)).join(", ");
}

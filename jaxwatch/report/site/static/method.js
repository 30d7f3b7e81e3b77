// "Method": the machine, the packages, and what counts as a change.
"use strict";

function methodView(timeline) {
  return [
    el("h1", {}, "Machines and method"),
    table(
      ["Machine", timeline.isReleases ? "Releases" : "Commits", "Hardware"],
      timeline.machines.map(({ name, count, hardware }) => [name, count, describeHardware(hardware)]),
      "stacks",
    ),
    el("h2", {}, "Verdicts"),
    table(["Verdict", "When"], Object.entries(VERDICTS).map(([verdict, [, rule]]) => [capitalised(verdict), rule]), "stacks"),
    p(
      "Findings rank by harm. First come failures, and then what a user feels, by ratio: a run time, or a difference of at least ",
      `${formatShort(site.felt.seconds, "seconds")} or ${formatShort(site.felt.bytes, "bytes")}.`,
      " Last come indicators: text sizes, counts and smaller differences. They earn no pin, and lists fold them away, as they do slow creep without a known cause.",
    ),
    p(
      "Series are one entry if they got worse at the same revision in the same layer. Where the layer is unknown, or the rise spans several revisions, only the series of one benchmark are.",
    ),
    p(
      `A ${revisionNoun(timeline)} is to be avoided from a failure, or a felt cost of ${site.badRatio} times or more, until the ${revisionNoun(timeline)} that fixed it.`,
      " A regression is fixed once a series is within the threshold of its old value, and at least half of the way back.",
    ),
    el("h2", {}, "What counts as a change"),
    el(
      "p",
      {},
      "Lower is better. A step is a difference between two neighbouring measurements that meets the threshold below. A spike is a regression that is gone at the next measurement. Slow creep meets the threshold only over several.",
    ),
    el(
      "p",
      {},
      "An exact metric is decided by one machine's values on both sides. Time and resident memory vary, so they count only where two revisions were measured alternately. Those ratios join into one history, whichever machine took them, and values of two machines are never compared. A difference without pairs stays grey.",
    ),
    table(
      ["Metric", "Kind", "Across releases or jaxlibs", "Commits on one jaxlib"],
      Object.values(timeline.metrics).map((metric) => [
        [metric.title, note(prose(metric.definition))],
        metric.isExact ? "exact" : "varies",
        describeThreshold(metric.wide, metric.unit),
        describeThreshold(metric.close, metric.unit),
      ]),
      "stacks",
    ),
    el("h2", {}, "Packages"),
    table(
      ["Revision", "Date", "Ran on"],
      timeline.columns
        .map((column, at) => [
          revisionLink(timeline, at),
          column.date,
          column.installFailure ? `Could not run: ${column.installFailure}` : formatPackages(column),
        ])
        .reverse(),
      "stacks",
    ),
  ];
}

function describeThreshold({ ratio, difference }, unit) {
  if (ratio === 1) return "any";
  return `${ratio}×${difference ? ` and ${formatShort(difference, unit)}` : ""}`;
}

function describeHardware({ cpu, num_cpu, ram, os, arch, python, ...others }) {
  const memory = /^\d{9,}$/.test(ram) ? formatShort(Number(ram), "bytes") : ram;
  const known = [
    cpu,
    num_cpu && `${num_cpu} cores`,
    memory && `${memory} of memory`,
    os,
    arch,
    python && `Python ${python}`,
  ];
  const stated = known.filter((part) => part && !part.startsWith("various"));
  return [...stated, ...Object.entries(others).map((entry) => entry.join(": "))].join(", ");
}

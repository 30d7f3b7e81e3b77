// Menus and boxes, each bound to one parameter of the address.
"use strict";

/** They stay in the page while the rest is drawn anew, and so keep their focus and their caret. */
function controls(...children) {
  return el("div", { class: "controls" }, children);
}

function choose(changed) {
  amendAddress(changed);
  redraw({ keepsControls: true });
}

/** `choices` are pairs of a value and its words. */
function menu(label, name, choices, chosen = query(name)) {
  const isKnown = choices.some(([value]) => value === chosen);
  const all = isKnown ? choices : [[chosen, `${chosen} (not measured)`], ...choices];
  const options = all.map(([value, words]) => new Option(words, value, false, value === chosen));
  const change = (event) => choose({ [name]: event.target.value });
  return el("label", {}, el("span", {}, label), el("select", { name, change }, options));
}

function revisionMenu(timeline, label, name, index) {
  const choices = timeline.columns.map((column) => [
    column.label,
    `${column.label} ${timeline.isReleases ? "" : column.date} ${column.subject.slice(0, 40)}`.trim(),
  ]);
  return menu(label, name, choices.reverse(), timeline.columns[index]?.label);
}

function metricMenu(timeline) {
  const choices = Object.entries(timeline.metrics).map(([name, metric]) => [name, metric.title]);
  return menu("Metric", "metric", [["", "All"], ...choices]);
}

function kindMenu(timeline) {
  const choices = Object.entries(timeline.kinds);
  return choices.length > 0 && menu("Kind of program", "kind", [["", "All"], ...choices]);
}

/** The kinds of program that the address picks. None stands for all. */
function pickedKinds(timeline) {
  return Object.keys(timeline.kinds).filter((kind) => query("kinds").split(",").includes(kind));
}

function kindBoxes(timeline) {
  const picked = pickedKinds(timeline);
  const change = ({ currentTarget }) =>
    choose({ kinds: [...currentTarget.querySelectorAll(":checked")].map((box) => box.value).join(",") });
  const boxes = Object.entries(timeline.kinds).map(([value, title]) =>
    el("label", {}, el("input", { type: "checkbox", value, checked: picked.includes(value) }), title),
  );
  return boxes.length > 0 && el("fieldset", { change }, el("legend", {}, "What do you run?"), boxes);
}

function filterBox() {
  const input = (event) => choose({ find: event.target.value });
  const box = el("input", { type: "search", name: "find", value: query("find"), input });
  return el("label", {}, el("span", {}, "Filter"), box);
}

/** A button that changes what the controls show too. It stays, disabled, to keep the focus. */
function choiceButton(words, name, changed) {
  const click = () => {
    if (!changed) return;
    amendAddress(changed);
    redraw();
  };
  return el("button", { type: "button", name, "aria-disabled": !changed && "true", click }, words);
}

/** A test for a row and its searched text, by the menus and the filter box. */
function chosenFilter() {
  const [metric, kind, matches] = [query("metric"), query("kind"), matcher(query("find"))];
  return (row, text) => [row.metric, ""].includes(metric) && [row.kind, ""].includes(kind) && matches(text);
}

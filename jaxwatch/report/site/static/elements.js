// Building blocks of every view. Text enters the page only through them, and never as HTML.
"use strict";

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value || value === 0) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function note(...children) {
  return el("p", { class: "note" }, children);
}

function badge(text, kind = "") {
  return el("span", { class: `badge ${kind}` }, text);
}

function table(headings, rows, kind = "") {
  const head = el(
    "tr",
    {},
    headings.map((heading) => el("th", { scope: "col" }, heading)),
  );
  const body = rows.map((cells) =>
    el(
      "tr",
      {},
      cells.map((cell) => el("td", {}, cell)),
    ),
  );
  const whole = el(
    "table",
    { class: `plain ${kind}` },
    el("thead", {}, head),
    el("tbody", {}, body),
  );
  return el("div", { class: "scroller" }, whole);
}

/** Its content is made when it is first opened. */
function fold(summary, makeContent, attributes = {}) {
  const details = el("details", attributes, el("summary", {}, summary));
  details.addEventListener("toggle", () => fill(details, {}, [makeContent()]), { once: true });
  return details;
}

/** A menu bound to one parameter of the address. `choices` are pairs of a value and its words. */
function menu(label, name, choices, chosen) {
  const options = choices.map(([value, words]) => {
    const option = el("option", { selected: value === chosen }, words);
    option.value = value;
    return option;
  });
  const change = (event) => go({ [name]: event.target.value });
  return el("label", {}, el("span", {}, label), el("select", { name, change }, options));
}

function revisionMenu(timeline, label, name, chosen) {
  const choices = timeline.columns.map((column) => [
    column.label,
    `${column.label} ${column.subject.slice(0, 40)}`.trim(),
  ]);
  return menu(label, name, choices.reverse(), timeline.columns[chosen].label);
}

/** The column that the address names. Showing another one in silence would mislead. */
function chosenColumn(timeline, name, fallback) {
  if (!query(name)) return fallback;
  const index = timeline.columns.findIndex((column) => column.label === query(name));
  if (index < 0) throw new UnknownInAddress(`${query(name)} has not been measured here.`);
  return index;
}

function searchBox() {
  const change = (event) => go({ find: event.target.value });
  const input = el("input", { type: "search", name: "find", value: query("find"), change });
  return el("label", {}, el("span", {}, "Find a benchmark"), input);
}

function isFound(row) {
  const text = `${row.name} ${row.title} ${row.params}`.toLowerCase();
  return query("find")
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

function revisionLink(column) {
  const title = [column.subject, column.date, formatPackages(column)].filter(Boolean).join("\n");
  return el(column.url ? "a" : "span", { href: column.url, title }, column.label);
}

function frozenBadge(row) {
  if (!row.age) return null;
  const mark = badge(
    row.isInSuite ? `frozen ${row.version.slice(0, 4)}` : "frozen, removed",
    "frozen",
  );
  mark.title = "Measured with an earlier version of this benchmark";
  return mark;
}

function seriesAddress(row) {
  return address("series", { name: row.name, version: row.version });
}

function rowLink(row) {
  const params = row.params && [" ", el("span", { class: "params" }, row.params)];
  return [
    el("a", { href: seriesAddress(row), title: row.name }, row.title, params),
    " ",
    frozenBadge(row),
  ];
}

function commandBox(command) {
  const code = el("code", {}, command);
  const click = (event) => {
    getSelection().selectAllChildren(code);
    // Without HTTPS there is no clipboard, and the selection has to do.
    navigator.clipboard?.writeText(command).then(
      () => (event.target.textContent = "Copied"),
      () => {},
    );
  };
  return el("div", { class: "command" }, code, el("button", { type: "button", click }, "Copy"));
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

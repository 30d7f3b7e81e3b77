// Building blocks of every view. Text enters the page only through them, and never as HTML.
"use strict";

const ENTRIES_A_PAGE = 100;
const COPIED_MILLISECONDS = 1500;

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

function p(...children) {
  return el("p", {}, children);
}

function note(...children) {
  return el("p", { class: "note" }, children);
}

function code(text) {
  return el("code", {}, text);
}

function link(href, ...children) {
  return el("a", { href }, children);
}

function badge(text, kind = "") {
  return el("span", { class: `badge ${kind}` }, text);
}

function problem(...children) {
  return el("p", { class: "empty", role: "alert" }, children);
}

/** A docstring's text, in which backticks mark code. */
function prose(text) {
  return text.split(/`+/).map((part, index) => (index % 2 ? code(part) : part));
}

function joined(parts, separator = " · ") {
  return parts.filter(Boolean).map((part, index) => [index > 0 && separator, part]);
}

function section(title, ...children) {
  return el("section", {}, el("h2", {}, title), children);
}

/** On a phone, a table of the kind "stacks" shows each row as a block of labelled lines. */
function table(headings, rows, kind = "") {
  const head = headings.map((heading) => el("th", { scope: "col" }, heading));
  const cellOf = (content, index) => el("td", { "data-label": head[index].textContent }, content);
  const body = rows.map((cells) => el("tr", {}, cells.map(cellOf)));
  const parts = [el("thead", {}, el("tr", {}, head)), el("tbody", {}, body)];
  return el("div", { class: "scroller" }, el("table", { class: `plain ${kind}` }, parts));
}

/** Its content is made when it is first opened. */
function fold(summary, makeContent, attributes = {}) {
  const details = el("details", attributes, el("summary", {}, summary));
  details.addEventListener("toggle", () => fill(details, {}, [makeContent()]), { once: true });
  return details;
}

/** A list that makes its entries a page at a time. */
function entryList(items, makeEntry, pageSize = ENTRIES_A_PAGE) {
  const list = el("ul", { class: "entries" });
  const click = () => addPage(ENTRIES_A_PAGE)[0].querySelector("a")?.focus({ preventScroll: true });
  const button = el("button", { type: "button", class: "more", click });
  function addPage(size) {
    const added = items.slice(list.children.length, list.children.length + size).map((item) => makeEntry(item));
    list.append(...added);
    button.hidden = list.children.length === items.length;
    button.textContent = `Show more (${items.length - list.children.length} left)`;
    return added;
  }
  addPage(pageSize);
  return items.length > 0 && [list, button];
}

function commandBox(command) {
  const text = code(command);
  const click = async ({ target }) => {
    getSelection().selectAllChildren(text);
    // Without HTTPS there is no clipboard, and the selection has to do.
    const isCopied = await navigator.clipboard?.writeText(command).then(() => true, () => false);
    target.textContent = isCopied ? "Copied" : "Selected";
    setTimeout(() => (target.textContent = "Copy"), COPIED_MILLISECONDS);
  };
  const button = el("button", { type: "button", "aria-live": "polite", click }, "Copy");
  return el("div", { class: "command" }, text, button);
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

function range(first, last) {
  return Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
}

// Keeps each page as it was left, so that Back returns to the same folds, focus and scroll position.
"use strict";

const MOST_PAGES_KEPT = 12;
const leftPages = new Map(); // By visit.
let shownVisit = null;

/** Names the browser's present entry of history. */
function currentVisit() {
  if (!history.state?.visit) history.replaceState({ visit: Math.random().toString(36) }, "");
  return history.state.visit;
}

function leavePage(content) {
  leftPages.delete(shownVisit);
  leftPages.set(shownVisit, { content, scroll: scrollY, focus: document.activeElement });
  if (leftPages.size > MOST_PAGES_KEPT) leftPages.delete(leftPages.keys().next().value);
}

/** For a reload, or a return from another site, after which only the entry of history is left. */
function noteScroll() {
  if (history.state?.visit === shownVisit) history.replaceState({ visit: shownVisit, scroll: scrollY }, "");
}

history.scrollRestoration = "manual";
let scrollTimer;
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(noteScroll, 200);
});
addEventListener("click", noteScroll, { capture: true });

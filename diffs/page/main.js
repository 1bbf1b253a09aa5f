// The script of report.html: it draws the view of the address, now and whenever that changes.
import { current, format, go, parse } from "#address";
import { keyOf, rowOf } from "#data";
import { find } from "#dom";
import { drawFilters } from "#filters";
import { drawListing } from "#listing";
import { query } from "#query";
import { drawTable } from "#table";

/** @import { View } from "#address" */

/** As in the style sheet: below this, the filters stand above the list. */
const NARROW = "(max-width: 800px)";

const search = find("#search", HTMLInputElement);
const heading = find("#methods-title", HTMLElement);

/**
 * The part of an address that decides the list.
 * @param {View} view
 */
function listAddress(view) {
  return format({ ...view, open: "" });
}

let drawn = { address: "", rows: /** @type {number[]} */ ([]) };

function draw() {
  const view = current();
  // Opening a method leaves the list as it is, with its scrolling and its focus.
  if (drawn.address !== listAddress(view)) {
    const result = query(view);
    drawn = { address: listAddress(view), rows: result.rows };
    if (search.value !== view.search) search.value = view.search;
    drawFilters(view, result);
    drawTable(view, result.rows);
  }
  const isUnknown = view.open !== "" && rowOf(view.open) === undefined;
  const unknown = find("#unknown", HTMLElement);
  unknown.hidden = !isUnknown;
  unknown.textContent = isUnknown ? `This page has no listing for ${view.open}.` : "";
  drawListing(view, drawn.rows);
}

function showList() {
  heading.scrollIntoView();
  heading.focus();
}

/**
 * A method's link opens it over the list as it is. A number leads to exactly the methods that it
 * counts. A name, such as a cause's, narrows the list together with the other filters.
 * @param {HTMLAnchorElement} link
 */
function follow(link) {
  const wanted = parse(link.hash);
  if (wanted.open) {
    const row = rowOf(wanted.open);
    go({ open: row === undefined ? wanted.open : keyOf(row) });
    return;
  }
  if (link.closest(".number, .bars")) {
    go(wanted);
  } else {
    const isReplaced = (/** @type {string} */ facet) => wanted.filters.some(([it]) => it === facet);
    const kept = current().filters.filter(([facet]) => !isReplaced(facet));
    go({ filters: [...kept, ...wanted.filters] });
  }
  showList();
}

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element && event.target.closest("a[href^='#']");
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!(link instanceof HTMLAnchorElement) || wantsNewTab) return;
  event.preventDefault();
  follow(link);
});

// Back takes away a whole search, and not its last letter.
search.oninput = () => go({ search: search.value }, current().search !== "");
addEventListener("hashchange", draw);

find("#filters", HTMLDetailsElement).open = !matchMedia(NARROW).matches;
draw();
if (drawn.address !== "#") heading.scrollIntoView();

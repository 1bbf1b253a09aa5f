// The filters beside the list, and the buttons that take the chosen ones away.
import { go, toggle } from "#address";
import { data } from "#data";
import { add, find, redraw, thousands } from "#dom";
import { countOf } from "#query";

/**
 * @import { View } from "#address"
 * @import { Facet } from "#data"
 * @import { Result } from "#query"
 */

/** How many labels a facet shows at first, and how many more each time that the reader asks. */
const FIRST_LABELS = 6;
const MORE_LABELS = 200;

const facets = find("#facets", HTMLElement);
const chosen = find("#chosen", HTMLElement);
const search = find("#search", HTMLInputElement);

/** @type {Map<Facet, number>} */
const limits = new Map();

/**
 * A facet with one label that every row has cannot narrow anything.
 * @param {Facet} facet
 */
function canNarrow({ offered, labels }) {
  return offered && labels.some(([, rows]) => rows.length < data.names.length);
}

/**
 * @param {Facet} facet
 * @param {View} view
 * @param {Result} result
 */
function drawFacet(facet, view, result) {
  const index = data.facets.indexOf(facet);
  const choices = facet.labels
    .map(([label, rows]) => ({
      label,
      count: countOf(result, index, rows),
      isChosen: view.filters.some(([key, value]) => key === facet.key && value === label),
    }))
    .filter(({ count, isChosen }) => count > 0 || isChosen)
    .sort((one, other) => other.count - one.count);
  if (choices.length === 0) return;
  const limit = limits.get(facet) ?? FIRST_LABELS;
  const shown = choices.filter(({ isChosen }, place) => place < limit || isChosen);

  const group = add(facets, "fieldset");
  group.name = facet.key;
  add(group, "legend", facet.title);
  for (const { label, count, isChosen } of shown) {
    const line = add(group, "label");
    const box = add(line, "input");
    box.type = "checkbox";
    box.checked = isChosen;
    box.dataset.key = `${facet.key} ${label}`;
    box.onchange = () => toggle(facet.key, label);
    add(line, "span", label || "none");
    add(line, "span", ` ${thousands(count)}`, "faint");
  }
  if (shown.length < choices.length) {
    const more = add(group, "button", `and ${thousands(choices.length - shown.length)} more`);
    // The focus goes on to the first label that appears.
    more.dataset.key = `${facet.key} ${choices[limit].label}`;
    more.onclick = () => {
      limits.set(facet, limit + MORE_LABELS);
      drawFilters(view, result);
    };
  }
}

/** @param {View} view */
function drawChosen(view) {
  for (const [key, label] of view.filters) {
    const title = data.facets.find((facet) => facet.key === key)?.title;
    if (!title) continue;
    const button = add(chosen, "button", `${title}: ${label} ×`);
    button.ariaLabel = `Remove the filter ${title}: ${label}`;
    button.onclick = () => {
      toggle(key, label);
      search.focus();
    };
  }
  if (view.filters.length > 0 || view.search) {
    add(chosen, "button", "Clear").onclick = () => {
      go({ filters: [], search: "" });
      search.focus();
    };
  }
}

/**
 * @param {View} view
 * @param {Result} result
 */
export function drawFilters(view, result) {
  redraw(facets, () => {
    for (const facet of data.facets.filter(canNarrow)) drawFacet(facet, view, result);
  });
  redraw(chosen, () => drawChosen(view));
}

// The view, which lives in the address alone: `#q=Parse&tier=Tier1&sort=-bytes&open=ID`, or just
// `#ID`. Every control makes a new view and goes there, so links, Back and reload need no more code.

/**
 * @typedef {object} View
 * @property {string} search
 * @property {[facet: string, label: string][]} filters
 * @property {string} sort A column's key, after `-` for the greatest first. Empty is the default.
 * @property {string} open The key of the method whose listing is shown, or empty.
 * @property {boolean} whole Whether that listing has its unchanged lines too.
 */

const OWN_KEYS = ["q", "sort", "open", "whole"];

/**
 * Any text is some view.
 * @param {string} hash
 * @returns {View}
 */
export function parse(hash) {
  const text = hash.replace(/^#/, "");
  const fields = new URLSearchParams(text.includes("=") ? text : `open=${text}`);
  return {
    search: fields.get("q") ?? "",
    filters: [...fields].filter(([key]) => !OWN_KEYS.includes(key)),
    sort: fields.get("sort") ?? "",
    open: fields.get("open") ?? "",
    whole: fields.has("whole"),
  };
}

/** @param {View} view */
export function format(view) {
  const fields = new URLSearchParams(view.filters);
  if (view.search) fields.append("q", view.search);
  if (view.sort) fields.append("sort", view.sort);
  if (view.open) fields.append("open", view.open);
  if (view.open && view.whole) fields.append("whole", "1");
  const text = fields.toString();
  return `#${view.open && fields.size === 1 ? text.slice("open=".length) : text}`;
}

export function current() {
  return parse(location.hash);
}

/**
 * Changes a part of the view. `replace` leaves no step for Back.
 * @param {Partial<View>} change
 */
export function go(change, replace = false) {
  const hash = format({ ...current(), ...change });
  if (hash === (location.hash || "#")) return;
  if (replace) history.replaceState(null, "", hash);
  else history.pushState(null, "", hash);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/**
 * Turns one filter on or off.
 * @param {string} facet
 * @param {string} label
 */
export function toggle(facet, label) {
  const { filters } = current();
  const others = filters.filter(([key, value]) => key !== facet || value !== label);
  go({ filters: others.length < filters.length ? others : [...filters, [facet, label]] });
}

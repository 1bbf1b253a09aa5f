// Which rows a view has, and in which order.
import { data, NAME } from "#data";

/**
 * @import { View } from "#address"
 * @import { Column } from "#data"
 *
 * @typedef {object} Result
 * @property {number[]} rows Those that pass the search and every filter, in order.
 * @property {Uint32Array} failures For each row, a bit for each facet that it fails.
 */

/** The bit of the search, beside those of the facets. */
const SEARCH = 1 << 30;

/** @type {string[] | undefined} */
let lowerCaseNames;

/**
 * Each word must be in the name, the id or some column of text.
 * @param {string} word
 * @param {Uint32Array} failures
 */
function searchFor(word, failures) {
  lowerCaseNames ??= data.names.map((name) => name.toLowerCase());
  const columns = data.columns
    .filter((column) => "texts" in column)
    .map(({ texts, values }) => ({
      values,
      hasWord: texts.map((text) => text.toLowerCase().includes(word)),
    }))
    .filter(({ hasWord }) => hasWord.includes(true));
  for (let row = 0; row < failures.length; row++) {
    const isFound =
      lowerCaseNames[row].includes(word) ||
      data.ids[row].includes(word) ||
      columns.some(({ values, hasWord }) => hasWord[values[row]]);
    if (!isFound) failures[row] |= SEARCH;
  }
}

/** @param {View} view */
function failuresOf(view) {
  const failures = new Uint32Array(data.names.length);
  data.facets.forEach((facet, index) => {
    const chosen = view.filters.filter(([key]) => key === facet.key).map(([, label]) => label);
    if (chosen.length === 0) return;
    const bit = 1 << index;
    for (let row = 0; row < failures.length; row++) failures[row] |= bit;
    for (const [label, rows] of facet.labels) {
      if (!chosen.includes(label)) continue;
      for (const row of rows) failures[row] &= ~bit;
    }
  });
  for (const word of view.search.toLowerCase().split(/\s+/)) {
    if (word) searchFor(word, failures);
  }
  return failures;
}

/**
 * A number for each row that sorts as its value does.
 * @param {Column} column
 */
function ranksOf(column) {
  if (!("texts" in column)) return column.values;
  const ranks = new Map(column.texts.toSorted().map((text, rank) => [text, rank]));
  const ofTexts = column.texts.map((text) => ranks.get(text) ?? null);
  return column.values.map((index) => ofTexts[index]);
}

/**
 * The column that a view is sorted by, and the direction.
 * @param {View} view
 */
export function orderOf(view) {
  const isKnown = [NAME, ...data.columns.map((it) => it.key)].includes(view.sort.replace(/^-/, ""));
  const sort = isKnown ? view.sort : data.sort;
  return { key: sort.replace(/^-/, ""), descending: sort.startsWith("-") };
}

/**
 * Every row in one order. Those without a value come last in both directions.
 * @param {string} key
 * @param {boolean} descending
 */
function sortedRows(key, descending) {
  const rows = data.names.map((_, row) => row);
  const column = data.columns.find((it) => it.key === key);
  if (!column) return descending && key === NAME ? rows.reverse() : rows;
  const sign = descending ? -1 : 1;
  const keys = new Float64Array(rows.length);
  ranksOf(column).forEach((rank, row) => {
    keys[row] = rank === null ? Number.MAX_VALUE : sign * rank;
  });
  return rows.sort((one, other) => keys[one] - keys[other]);
}

/** Filters change more often than the order does. */
let sorted = { order: "", rows: /** @type {number[]} */ ([]) };

/**
 * @param {View} view
 * @returns {Result}
 */
export function query(view) {
  const { key, descending } = orderOf(view);
  const order = `${key} ${descending}`;
  if (sorted.order !== order) sorted = { order, rows: sortedRows(key, descending) };
  const failures = failuresOf(view);
  return { rows: sorted.rows.filter((row) => failures[row] === 0), failures };
}

/**
 * How many of a label's rows pass all but its own facet: what choosing it would add to the list.
 * @param {Result} result
 * @param {number} facetIndex
 * @param {number[]} rows
 */
export function countOf(result, facetIndex, rows) {
  const others = ~(1 << facetIndex);
  let count = 0;
  for (const row of rows) {
    if ((result.failures[row] & others) === 0) count++;
  }
  return count;
}

// The methods of the page, as `render/page/list.rs` writes them. A method is known by its index, a
// `row`. The rows are in the order of their names.
import { find, thousands } from "#dom";

/**
 * @typedef {"count" | "share" | "change" | "percent"} Format
 * @typedef {{ key: string, title: string, format: Format, values: (number | null)[] }} Numbers
 * @typedef {{ key: string, title: string, texts: string[], values: number[] }} Texts
 * @typedef {Numbers | Texts} Column
 * @typedef {{ key: string, title: string, offered: boolean, labels: [string, number[]][] }} Facet
 * @typedef {{ place: string, source: string, lines: [share: string, text: string][] }} Stretch
 * @typedef {{ notes: string[], patch?: string, stretches?: Stretch[] }} Details
 */

/** @type {{ names: string[], ids: string[], columns: Column[], facets: Facet[], sort: string }} */
export const data = JSON.parse(find("#data", HTMLScriptElement).text);

/** The key of the column of names, which is not among `data.columns`. */
export const NAME = "method";

const signed = new Intl.NumberFormat("en", { signDisplay: "exceptZero" }).format;

/** @type {Record<Format, (value: number) => string>} */
const FORMATS = {
  count: thousands,
  change: signed,
  share: (value) => `${value.toFixed(1)}%`,
  percent(value) {
    if (value === 0) return "0%";
    const digits = Math.abs(value) < 0.01 ? 4 : 2;
    return `${value > 0 ? "+" : ""}${value.toFixed(digits)}%`;
  },
};

/**
 * @param {Column} column
 * @param {number} row
 */
export function textOf(column, row) {
  if ("texts" in column) return column.texts[column.values[row]];
  const value = column.values[row];
  return value === null ? "" : FORMATS[column.format](value);
}

/**
 * The class that colours a change.
 * @param {Column} column
 * @param {number} row
 */
export function toneOf(column, row) {
  const value = column.values[row];
  const isChange = "format" in column && ["change", "percent"].includes(column.format);
  if (!isChange || !value) return "";
  return value > 0 ? "worse" : "better";
}

/**
 * Ids repeat across targets and collections, which these tell apart.
 * @param {number} row
 */
function keyParts(row) {
  const columns = data.columns.filter((column) => ["target", "collection"].includes(column.key));
  return [data.ids[row], ...columns.map((column) => textOf(column, row))];
}

/** @param {string} id */
function rowsWithId(id) {
  const rows = [];
  for (let row = data.ids.indexOf(id); row >= 0; row = data.ids.indexOf(id, row + 1)) {
    rows.push(row);
  }
  return rows;
}

/**
 * The row of `ID`, `ID TARGET` or `ID TARGET COLLECTION`; the first, if several fit.
 * @param {string} key
 */
export function rowOf(key) {
  const [id] = key.split(" ");
  return rowsWithId(id).find((row) => `${keyParts(row).join(" ")} `.startsWith(`${key} `));
}

/**
 * The shortest key that `rowOf` takes to this row.
 * @param {number} row
 */
export function keyOf(row) {
  const parts = keyParts(row);
  const keys = parts.map((_, last) => parts.slice(0, last + 1).join(" "));
  return keys.find((key) => rowOf(key) === row) ?? parts.join(" ");
}

/**
 * A key for a link, which takes no search to make.
 * @param {number} row
 */
export function fullKeyOf(row) {
  return keyParts(row).join(" ");
}

/** The details are last in the file, and may still be on their way. */
const loaded = new Promise((done) => {
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", done);
  else done(undefined);
});

/**
 * @param {number} row
 * @returns {Promise<Details>}
 */
export async function detailsOf(row) {
  await loaded;
  const blocks = document.querySelectorAll("script.details");
  const perBlock = Number(find("#data", HTMLScriptElement).dataset.detailsPerBlock);
  return JSON.parse(blocks[Math.floor(row / perBlock)].textContent)[row % perBlock];
}

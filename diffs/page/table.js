// The list of methods. It holds only the rows that the reader has scrolled to.
import { current, format, go } from "#address";
import { data, fullKeyOf, keyOf, NAME, textOf, toneOf } from "#data";
import { add, find, thousands } from "#dom";
import { orderOf } from "#query";

/** @import { View } from "#address" */

const ROWS_AT_A_TIME = 40;
/** Columns of text whose values are longer than this wrap. */
const LONGEST_UNBROKEN = 24;

const scroller = find("#rows", HTMLElement);
const body = find("#methods tbody", HTMLTableSectionElement);
const more = find("#more", HTMLButtonElement);

/** A column that says where every method is from takes no room. */
const columns = data.columns
  .filter((column) => {
    const isShared = "texts" in column && column.texts.length === 1;
    return !(isShared && ["target", "tier", "collection", "assembly"].includes(column.key));
  })
  .map((column) => {
    if (!("texts" in column)) return { column, className: "number" };
    const wraps = column.texts.some((text) => text.length > LONGEST_UNBROKEN);
    return { column, className: wraps ? "code prose" : "text" };
  });

/**
 * @param {string} key
 * @param {string} title
 * @param {boolean} isNumber Numbers start with the greatest, and texts with the first.
 */
function addHeader(key, title, isNumber) {
  const header = add(find("#methods thead tr", HTMLElement), "th", "", isNumber ? "number" : "");
  add(header, "button", title);
  header.onclick = () => {
    const order = orderOf(current());
    const descending = order.key === key ? !order.descending : isNumber;
    go({ sort: descending ? `-${key}` : key });
  };
  return { key, header };
}

const headers = [
  addHeader(NAME, "Method", false),
  ...columns.map(({ column }) => addHeader(column.key, column.title, "format" in column)),
];

/** @type {number[]} */
let rows = [];

/**
 * The namespace and the signature are faint, so that the class and the method stand out.
 * @param {HTMLElement} parent
 * @param {string} name
 */
function addName(parent, name) {
  const start = name.lastIndexOf(".", name.search(/[[:(]/)) + 1;
  const end = name.includes("(", start) ? name.indexOf("(", start) : name.length;
  add(parent, "span", name.slice(0, start), "faint");
  parent.append(name.slice(start, end));
  add(parent, "span", name.slice(end), "faint");
}

function drawMore() {
  const view = current();
  for (const row of rows.slice(body.rows.length, body.rows.length + ROWS_AT_A_TIME)) {
    const line = add(body, "tr");
    const link = add(add(line, "td", "", "code method"), "a");
    link.href = format({ ...view, open: fullKeyOf(row) });
    addName(link, data.names[row]);
    for (const { column, className } of columns) {
      add(line, "td", textOf(column, row), `${className} ${toneOf(column, row)}`);
    }
    line.onclick = ({ target }) => {
      const isOnLink = target instanceof Node && link.contains(target);
      if (!isOnLink && getSelection()?.isCollapsed) go({ open: keyOf(row) });
    };
  }
  more.hidden = body.rows.length === rows.length;
  more.textContent = `and ${thousands(rows.length - body.rows.length)} more`;
}

more.onclick = drawMore;
scroller.onscroll = () => {
  const isNearTheEnd = scroller.scrollTop + 1.5 * scroller.clientHeight > scroller.scrollHeight;
  if (isNearTheEnd) drawMore();
};

/**
 * @param {View} view
 * @param {number[]} matching
 */
export function drawTable(view, matching) {
  const order = orderOf(view);
  const direction = order.descending ? "descending" : "ascending";
  for (const { key, header } of headers) header.ariaSort = key === order.key ? direction : null;
  const count = `${thousands(matching.length)} of ${thousands(data.names.length)}`;
  find("#matches", HTMLOutputElement).value = count;
  rows = matching;
  body.replaceChildren();
  scroller.scrollTop = 0;
  drawMore();
}

"use strict";
// Names come from the recorded program, so they reach the page through textContent only.
const PAGE = 200;
const CONTEXT_LINES = 6;
const $ = (selector) => document.querySelector(selector);
const methods = JSON.parse($("#data").textContent);
methods.forEach((m, index) => (m.index = index));

const percent = (base, diff) => (base ? ((diff - base) / base) * 100 : 0);
const whole = new Intl.NumberFormat("en");
const signed = new Intl.NumberFormat("en", { signDisplay: "exceptZero" });
const fraction = new Intl.NumberFormat("en", { signDisplay: "exceptZero", minimumFractionDigits: 2, maximumFractionDigits: 2 });
const asPercent = (value) => (value ? fraction.format(value) + "%" : "0%");
const columns = [
  { title: "Method", kind: "code method", value: (m) => m.method },
  { title: "Tier", kind: "text", value: (m) => m.tier },
  { title: "Target", kind: "text", value: (m) => m.target },
  { title: "Base bytes", kind: "number", value: (m) => m.bytes[0], format: whole.format },
  { title: "Change", kind: "number", value: (m) => m.bytes[1] - m.bytes[0], format: signed.format, toned: true },
  { title: "%", kind: "number", value: (m) => percent(...m.bytes), format: asPercent, toned: true },
  { title: "Perf score", kind: "number", value: (m) => percent(...m.score), format: asPercent, toned: true },
  { title: "Cause", kind: "code cause", value: (m) => m.cause },
];

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

let order = { column: columns[4], sign: -1 };
let matching = [];
let current = null;
const body = $("#methods tbody");

function showMore() {
  for (const m of matching.slice(body.rows.length, body.rows.length + PAGE)) {
    const row = add(body, "tr");
    row.tabIndex = 0;
    row.onclick = () => showListing(m);
    row.onkeyup = (event) => event.key === "Enter" && showListing(m);
    for (const { kind, value, format = String, toned } of columns) {
      const tone = toned && value(m) ? (value(m) > 0 ? " worse" : " better") : "";
      add(row, "td", format(value(m)), kind + tone);
    }
  }
}

function refresh() {
  const words = $("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const haystack = (m) => (m.words ??= [m.method, m.id, m.tier, m.target, m.collection, m.cause].join(" ").toLowerCase());
  matching = methods.filter((m) => words.every((word) => haystack(m).includes(word)));
  const { column: { value }, sign } = order;
  matching.sort((a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b))));
  for (const column of columns) {
    column.header.ariaSort = column === order.column ? (sign > 0 ? "ascending" : "descending") : null;
  }
  $("#matches").textContent = `${whole.format(matching.length)} of ${whole.format(methods.length)}`;
  body.replaceChildren();
  showMore();
}

let patches;
async function patchOf(m) {
  patches ??= $("#patches").textContent.split("\n");
  if (!patches[m.index]) return ["-This listing did not fit into the page: see the .dasm files."];
  const bytes = Uint8Array.from(atob(patches[m.index]), (c) => c.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"))).text();
  return text.split("\n").slice(0, -1);
}

// Rows of [base line, diff line, changed]. The removed and the added lines of one change stand side by side.
function sideBySide(lines) {
  const rows = [];
  for (let at = 0; at < lines.length; ) {
    const change = { "-": [], "+": [] };
    for (; change[lines[at]?.[0]]; at++) change[lines[at][0]].push(lines[at].slice(1));
    for (let i = 0; i < change["-"].length || i < change["+"].length; i++) rows.push([change["-"][i], change["+"][i], true]);
    if (at < lines.length) rows.push([lines[at].slice(1), lines[at++].slice(1), false]);
  }
  return rows;
}

async function showListing(m) {
  current = m;
  const rows = sideBySide(await patchOf(m));
  if (current !== m) return;
  $("dialog h2").textContent = m.method;
  $("dialog .facts").textContent =
    `${m.id} in ${m.collection}, ${m.tier}, ${m.target}. Bytes ${m.bytes.join(" → ")}, perf score ${m.score.join(" → ")}. ` +
    `Differs in ${m.outputs.join(", ")}. Cause: ${m.cause}`;
  $("dialog ul").replaceChildren();
  m.inlining.forEach((change) => add($("dialog ul"), "li", change));
  const table = $("dialog tbody");
  table.replaceChildren();
  const isShown = (i) => $("#whole").checked || rows.slice(Math.max(0, i - CONTEXT_LINES), i + CONTEXT_LINES + 1).some((row) => row[2]);
  rows.forEach(([base, diff, changed], i) => {
    if (isShown(i)) {
      const row = add(table, "tr");
      add(row, "td", base || " ", changed && base !== undefined ? "removed" : "");
      add(row, "td", diff || " ", changed && diff !== undefined ? "added" : "");
    } else if (i === 0 || isShown(i - 1)) {
      add(add(table, "tr"), "td", "⋯", "gap").colSpan = 2;
    }
  });
  if (!$("dialog").open) $("dialog").showModal();
  $("dialog .scroll").scrollTop = 0;
}

for (const column of columns) {
  column.header = add($("#methods thead tr"), "th", column.title, column.kind === "number" ? "number" : "");
  column.header.onclick = () => {
    order = { column, sign: order.column === column ? -order.sign : column.kind === "number" ? -1 : 1 };
    refresh();
  };
}
$("#search").oninput = refresh;
$("#browser .scroll").onscroll = ({ target }) => target.scrollTop + 2 * target.clientHeight > target.scrollHeight && showMore();
$("#whole").onchange = () => showListing(current);
$("#previous").onclick = () => showListing(matching[matching.indexOf(current) - 1] ?? current);
$("#next").onclick = () => showListing(matching[matching.indexOf(current) + 1] ?? current);
$("#close").onclick = () => $("dialog").close();
refresh();

// A row of any other table opens the listing of the context that it names, and so does report.html#ID.
const byId = new Map(methods.map((m) => [m.target === "x64" ? m.id : `${m.id} ${m.target}`, m]));
for (const cell of document.querySelectorAll("section:not(#browser) td.method + td")) {
  const m = byId.get(cell.textContent);
  if (m) Object.assign(cell.parentNode, { className: "opens", onclick: () => showListing(m) });
}
addEventListener("DOMContentLoaded", () => {
  const m = byId.get(decodeURIComponent(location.hash.slice(1)));
  if (m) showListing(m);
});

// The method that is open: its figures, its notes and its code.
import { current, go } from "#address";
import { data, detailsOf, keyOf, rowOf, textOf, toneOf } from "#data";
import { add, find, thousands } from "#dom";

/**
 * @import { View } from "#address"
 * @import { Stretch } from "#data"
 *
 * @typedef {{ code: string, comment: string }} Line
 * @typedef {{ base?: Line, diff?: Line, isChanged: boolean }} Pair
 */

/** How many unchanged lines stand on each side of a change. */
const CONTEXT_LINES = 6;
const FIRST_NOTES = 6;
/** In a patch, what stands between a line's code and its comments. See `patch.rs`. */
const COMMENT = "\x1f";

const dialog = find("#listing", HTMLDialogElement);
const code = find("#code", HTMLTableElement);
const whole = find("#whole", HTMLInputElement);
const close = find("#close", HTMLButtonElement);

close.onclick = () => go({ open: "" });
whole.onchange = () => go({ whole: whole.checked });
// Escape closes the dialog by itself, and the address follows.
dialog.onclose = () => dialog.open || !shown || go({ open: "" });

/** @param {string} base64 */
async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate-raw"));
  return new Response(stream).text();
}

/**
 * A line that both sides have may end with a comment for each.
 * @param {string} line
 * @param {0 | 1} side
 * @returns {Line}
 */
function onSide(line, side) {
  const [code, ...comments] = line.slice(1).split(COMMENT);
  return { code, comment: comments[side] ?? comments[0] ?? "" };
}

/**
 * The removed and the added lines of one change stand side by side.
 * @param {string} patch
 */
function pairsOf(patch) {
  /** @type {Pair[]} */
  const pairs = [];
  let nextRemoved = 0;
  let nextAdded = 0;
  /** @param {number} index */
  const changeAt = (index) => {
    pairs[index] ??= { isChanged: true };
    return pairs[index];
  };
  for (const line of patch.split("\n").slice(0, -1)) {
    if (line.startsWith("-")) {
      changeAt(nextRemoved++).base = onSide(line, 0);
    } else if (line.startsWith("+")) {
      changeAt(nextAdded++).diff = onSide(line, 1);
    } else {
      pairs.push({ base: onSide(line, 0), diff: onSide(line, 1), isChanged: false });
      nextRemoved = pairs.length;
      nextAdded = pairs.length;
    }
  }
  return pairs;
}

/** @param {string[]} titles */
function addHead(titles) {
  const line = add(add(code, "thead"), "tr");
  for (const title of titles) add(line, "th", title, title === "Time" ? "number" : "");
}

/**
 * A changed line has a mark as well as a colour.
 * @param {HTMLElement} parent
 * @param {Line | undefined} line
 * @param {"removed" | "added" | "both"} kind
 */
function addLine(parent, line, kind) {
  if (!line) {
    add(parent, "td", "", "absent");
    return;
  }
  const mark = { removed: "-", added: "+", both: " " }[kind];
  const cell = add(parent, "td", mark + line.code.replace(/^ {7}/, "   "), kind);
  if (line.comment) add(cell, "span", `  ; ${line.comment}`, "faint");
}

/**
 * @param {Pair[]} pairs
 * @param {boolean} isWhole
 */
function drawPairs(pairs, isWhole) {
  addHead(["Base", "Diff"]);
  const body = add(code, "tbody");
  const isShown = pairs.map((_, index) => {
    const near = pairs.slice(Math.max(0, index - CONTEXT_LINES), index + CONTEXT_LINES + 1);
    return isWhole || near.some((pair) => pair.isChanged);
  });
  pairs.forEach(({ base, diff, isChanged }, index) => {
    if (isShown[index]) {
      const line = add(body, "tr");
      addLine(line, base, isChanged ? "removed" : "both");
      addLine(line, diff, isChanged ? "added" : "both");
    } else if (index === 0 || isShown[index - 1]) {
      const end = isShown.indexOf(true, index);
      const hidden = (end < 0 ? pairs.length : end) - index;
      const gap = add(add(body, "tr"), "td", "", "gap");
      gap.colSpan = 2;
      const text = `${thousands(hidden)} unchanged ${hidden === 1 ? "line" : "lines"}`;
      add(gap, "button", text).onclick = () => go({ whole: true });
    }
  });
}

/** @param {Stretch[]} stretches */
function drawStretches(stretches) {
  addHead(["Source", "Time", "Code"]);
  for (const { place, source, lines } of stretches) {
    const body = add(code, "tbody");
    lines.forEach(([share, text], index) => {
      const line = add(body, "tr");
      if (index === 0) {
        const cell = add(line, "td");
        cell.rowSpan = lines.length;
        add(cell, "div", source);
        add(cell, "div", place, "faint");
      }
      const [instruction, ...comment] = text.split("  ; ");
      add(line, "td", share, share ? "number hot" : "number");
      const cell = add(line, "td", instruction, share ? "hot" : "");
      if (comment.length > 0) add(cell, "span", `  ; ${comment.join("  ; ")}`, "faint");
    });
  }
}

/** @param {number} row */
function drawFacts(row) {
  find("#listing-title", HTMLElement).textContent = data.names[row];
  const facts = find("#facts", HTMLElement);
  facts.replaceChildren();
  const all = data.columns.map((it) => [it.title, textOf(it, row), toneOf(it, row)]);
  for (const [title, text, tone] of [["Id", data.ids[row], "code"], ...all]) {
    if (!text) continue;
    const fact = add(facts, "div");
    add(fact, "dt", title);
    add(fact, "dd", text, tone);
  }
}

/** @param {string[]} notes */
function drawNotes(notes) {
  const part = find("#notes", HTMLElement);
  part.replaceChildren();
  for (const note of notes.slice(0, FIRST_NOTES)) add(part, "p", note);
  if (notes.length <= FIRST_NOTES) return;
  const rest = add(part, "details");
  add(rest, "summary", `and ${thousands(notes.length - FIRST_NOTES)} more`);
  for (const note of notes.slice(FIRST_NOTES)) add(rest, "p", note);
}

/**
 * Previous and Next stay within the filtered list.
 * @param {number} row
 * @param {number[]} rows
 */
function drawSteps(row, rows) {
  const place = rows.indexOf(row);
  find("#position", HTMLElement).textContent =
    place < 0 ? "not in the list" : `${thousands(place + 1)} of ${thousands(rows.length)}`;
  for (const [id, step] of Object.entries({ "#previous": -1, "#next": 1 })) {
    const button = find(id, HTMLButtonElement);
    const neighbour = place < 0 ? undefined : rows[place + step];
    if (neighbour === undefined && document.activeElement === button) close.focus();
    button.disabled = neighbour === undefined;
    button.onclick = () => neighbour === undefined || go({ open: keyOf(neighbour) });
  }
}

/** The key of the method that the dialog has, or empty. */
let shown = "";

/**
 * @param {View} view
 * @param {number[]} rows Those of the list.
 */
export async function drawListing(view, rows) {
  const row = rowOf(view.open);
  if (row === undefined) {
    shown = "";
    dialog.close();
    return;
  }
  const { notes, patch, stretches } = await detailsOf(row);
  const pairs = patch === undefined ? undefined : pairsOf(await inflate(patch));
  if (current().open !== view.open) return;

  drawFacts(row);
  drawNotes(notes);
  drawSteps(row, rows);
  whole.checked = view.whole;
  find("#whole-label", HTMLElement).hidden = !pairs;
  code.replaceChildren();
  code.className = stretches ? "annotated" : "";
  if (pairs) drawPairs(pairs, view.whole);
  if (stretches) drawStretches(stretches);
  if (!dialog.open) dialog.showModal();
  if (shown !== view.open) find("#listing-body", HTMLElement).scrollTop = 0;
  shown = view.open;
}

// Making and finding elements. Names come from the recorded program, so they reach the page as text
// only, through `add`.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {ParentNode} parent
 * @param {Tag} tag
 */
export function add(parent, tag, text = "", className = "") {
  const element = document.createElement(tag);
  element.textContent = text;
  if (className) element.className = className;
  parent.append(element);
  return element;
}

/**
 * An element of the template.
 * @template {HTMLElement} Kind
 * @param {string} selector
 * @param {new () => Kind} kind
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!(element instanceof kind)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * Draws a part of the page anew. The control with the same `data-key` keeps the keyboard's focus.
 * @param {HTMLElement} part
 * @param {() => void} draw
 */
export function redraw(part, draw) {
  const focused = document.activeElement;
  const key = focused instanceof HTMLElement && part.contains(focused) && focused.dataset.key;
  const scrolled = part.scrollTop;
  part.replaceChildren();
  draw();
  part.scrollTop = scrolled;
  for (const control of part.querySelectorAll("[data-key]")) {
    if (control instanceof HTMLElement && control.dataset.key === key) control.focus();
  }
}

export const thousands = new Intl.NumberFormat("en").format;

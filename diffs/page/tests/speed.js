// Times a report in Chromium: `node speed.js report.html`. Each figure is the median of several
// tries, and lasts until the result has been painted.
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const TRIES = 5;

/** @type {Record<string, string>} */
const ACTIONS = {
  search: `Object.assign(find("#search"), { value: "system get" }).oninput()`,
  "clear the search": `Object.assign(find("#search"), { value: "" }).oninput()`,
  "filter by a cause": `find("fieldset[name=cause] input").click()`,
  "drop the filter": `find("fieldset[name=cause] input").click()`,
  "sort by name": `find("#methods th").click()`,
  "sort by a number": `find("#methods th.number").click()`,
  "sort by cause": `find("#methods th:last-child").click()`,
};
const HELPERS = `
  const find = (selector) => document.querySelector(selector);
  const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  new MutationObserver((_, observer) => {
    if (!find("#matches")?.value) return;
    observer.disconnect();
    painted().then(() => { window.ready = performance.now(); });
  }).observe(document, { childList: true, subtree: true });
  Object.assign(window, { find, painted });`;

/** @type {Map<string, number[]>} */
const times = new Map();
const note = (/** @type {string} */ what, /** @type {number} */ millis) =>
  times.set(what, [...(times.get(what) ?? []), millis]);

const browser = await launch();
for (let attempt = 0; attempt < TRIES; attempt++) {
  const page = await browser.newPage();
  await page.addInitScript(HELPERS);
  await page.goto(pathToFileURL(process.argv[2]).href);
  await page.waitForFunction(() => "ready" in window);
  if (attempt === 0) console.log(`${await page.innerText("#matches")} methods`);
  note("open, to a list that works", await page.evaluate("window.ready"));
  note(
    "open, to the last listing",
    await page.evaluate("performance.getEntries()[0].domInteractive"),
  );
  await page.locator("#methods-title").scrollIntoViewIfNeeded();
  for (const [what, action] of Object.entries(ACTIONS)) {
    const timed = `const start = performance.now(); ${action}; await painted(); return performance.now() - start;`;
    note(what, await page.evaluate(`(async () => { await painted(); ${timed} })()`));
  }
  await page.close();
}
await browser.close();
for (const [what, all] of times) {
  console.log(`  ${what}: ${Math.round(all.sort((one, other) => one - other)[TRIES >> 1])} ms`);
}

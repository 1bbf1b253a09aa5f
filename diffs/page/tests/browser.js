// Chromium for the tests of the pages, and the checks that every page must pass. The pages are in
// the folder that PAGES names.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import axe from "axe-core";
import { chromium } from "playwright-core";

/** @import { Browser, BrowserContextOptions, Page } from "playwright-core" */

export const PHONE = { viewport: { width: 390, height: 844 } };

export function launch() {
  const onPath = () => execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath(),
    args: ["--disable-gpu", "--disable-quic"],
  });
}

/** @param {string} name A page's path, perhaps with `#` and a view. */
export function urlOf(name) {
  const [file] = name.split("#");
  return pathToFileURL(join(process.env.PAGES ?? ".", file)).href + name.slice(file.length);
}

/**
 * Opens a page and lets `work` use it. An error in the console, or a request to the network, fails.
 * @param {Browser} browser
 * @param {string} name
 * @param {(page: Page) => Promise<void>} work
 * @param {BrowserContextOptions} options
 */
export async function visit(browser, name, work, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, ...options });
  /** @type {string[]} */
  const errors = [];
  page.on("pageerror", (error) => errors.push(String(error)));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("request", (it) => /^(file|data|blob):/.test(it.url()) || errors.push(it.url()));
  try {
    await page.goto(urlOf(name));
    if ((await page.locator("#matches").count()) > 0) {
      await page.waitForSelector("#matches:not(:empty)");
    }
    await work(page);
  } finally {
    await page.close();
    assert.deepEqual(errors, []);
  }
}

/** @param {Page} page */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  /** @type {axe.AxeResults} */
  const { violations, passes } = await page.evaluate("axe.run({ resultTypes: ['violations'] })");
  assert(passes.some((rule) => rule.id === "color-contrast"));
  const found = violations.map((it) => `${it.impact} ${it.id}: ${it.nodes[0].html}`);
  assert.deepEqual(found, []);
}

/**
 * Nothing but a wide table, in its own box, scrolls sideways.
 * @param {Page} page
 */
export async function assertFits(page) {
  const overflow = await page.evaluate(() =>
    [document.documentElement, ...document.querySelectorAll("dialog[open], #listing-body")].map(
      (element) => element.scrollWidth - element.clientWidth,
    ),
  );
  assert.equal(Math.max(...overflow), 0);
}

/**
 * How many methods the list has.
 * @param {Page} page
 */
export async function matches(page) {
  const text = await page.locator("#matches").innerText();
  return Number.parseInt(text.replaceAll(",", ""), 10);
}

/**
 * Follows each link that counts contexts, and counts the methods that it leads to.
 * @param {Page} page
 */
export async function assertCountsLeadToTheirMethods(page) {
  const counts = await page.evaluate(() => {
    const titles = /^(Different|Smaller|Larger|Contexts|Missed|Declined|Failed|Not compared)$/;
    const links = document.querySelectorAll("#figures a, tr:not(.folded) .number a, .bars a");
    return [...links].flatMap((link) => {
      const cell = link.closest("td");
      const title = cell
        ? cell.closest("table")?.rows[0].cells[cell.cellIndex]
        : link.closest("dd")?.previousElementSibling;
      if (!(link instanceof HTMLElement) || (title && !titles.test(title.textContent))) return [];
      link.click();
      const listed = document.querySelector("#matches")?.textContent;
      return [[link.textContent, listed].map((text) => text?.split(" ")[0])];
    });
  });
  assert(counts.length >= 5);
  for (const [promised, listed] of counts) assert.equal(listed, promised);
}

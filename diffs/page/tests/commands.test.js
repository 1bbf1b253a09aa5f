// The page of each command, from real runs. tests/reports/browser.rs makes them.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import {
  assertAccessible,
  assertCountsLeadToTheirMethods,
  assertFits,
  launch,
  matches,
  PHONE,
  visit,
} from "./browser.js";

const browser = await launch();
after(() => browser.close());

async function openFirst(page) {
  await page.locator("#methods td.method a").first().click();
  await page.waitForSelector("dialog[open] #code td:visible");
}

for (const command of ["asmdiffs", "compare", "inspect", "nightly"]) {
  const onPage = (name, work, options) =>
    test(`${command}: ${name}`, () => visit(browser, `${command}/report.html`, work, options));
  const withAndWithoutListing = (check) => async (page) => {
    await check(page);
    await openFirst(page);
    await check(page);
  };
  for (const colorScheme of ["light", "dark"]) {
    onPage(`accessible, ${colorScheme}`, withAndWithoutListing(assertAccessible), { colorScheme });
  }
  onPage("fits a phone", withAndWithoutListing(assertFits), PHONE);
  onPage("the figures and the first table are on the first screen", async (page) => {
    for (const part of ["#figures", "section tbody tr"]) {
      const box = await page.locator(part).first().boundingBox();
      assert(box.y + box.height < page.viewportSize().height, part);
    }
  });
  if (command !== "inspect") onPage("counts lead to their methods", assertCountsLeadToTheirMethods);
}

test("asmdiffs: each target has its totals", () =>
  visit(browser, "asmdiffs/report.html", async (page) => {
    const firstCells = page.locator("section").first().locator("td:first-child");
    assert.deepEqual(await firstCells.allTextContents(), ["arm64", "x64"]);
  }));

test("compare: a finding leads to its line in the listing", () =>
  visit(browser, "compare/report.html#finding=box+added", async (page) => {
    assert.equal(await matches(page), 1);
    await openFirst(page);
    assert.match(await page.innerText("#notes"), /added at Orders\.cs:\d+: box of Int32/);
    await page.waitForSelector('td.added:has-text("box of Int32")');
  }));

test("inspect: findings filter, and the source stands beside the code", () =>
  visit(browser, "inspect/report.html", async (page) => {
    const all = await matches(page);
    await page.locator("fieldset[name=finding] label", { hasText: "box" }).click();
    assert((await matches(page)) < all);
    await page.fill("#search", "Cart:Units");
    await openFirst(page);
    const stretch = page.locator("#code tbody", { hasText: "LastSeen = line.Count;" });
    assert((await stretch.allTextContents()).some((text) => text.includes("; box of Int32")));
    await page.waitForSelector("#code td.hot");
  }));

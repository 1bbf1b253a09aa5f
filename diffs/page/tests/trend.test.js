// The trend of two real nights, "bad" and "quiet". tests/reports/browser.rs makes them.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, assertFits, launch, PHONE, visit } from "./browser.js";

const browser = await launch();
after(() => browser.close());

const onTrend = (name, work, options) =>
  test(`trend: ${name}`, () => visit(browser, "nightly/trend.html", work, options));

const unfolded = (check) => async (page) => {
  await page.click("#open summary");
  await check(page);
};
for (const colorScheme of ["light", "dark"]) {
  onTrend(`accessible, ${colorScheme}`, unfolded(assertAccessible), { colorScheme });
}
onTrend("fits a phone", unfolded(assertFits), PHONE);

onTrend("every chart names its axes, and percentages have their unit", async (page) => {
  const charts = await page.locator("figure").all();
  assert(charts.length >= 4);
  for (const chart of charts) assert.equal(await chart.locator(".axis-title").count(), 2);
  const ticks = await charts[0].locator("text.value").allTextContents();
  assert(ticks.length >= 2 && ticks.every((tick) => tick.endsWith("%")), String(ticks));
});

onTrend("the chart, the table and the open regression lead to the bad night", async (page) => {
  await page.click("#open summary");
  for (const way of ["#open a", "figure .tripped", "figure rect", "td a:text-is('bad')"]) {
    await page.locator(way).first().click();
    await page.waitForURL("**/nights/1.html");
    assert.match(await page.innerText("h1"), /regressed/i);
    await page.goBack();
  }
});

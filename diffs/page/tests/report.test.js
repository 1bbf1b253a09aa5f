// What a reviewer does in a report. diffs/tests/all/browser.rs makes the pages.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import {
  assertAccessible,
  assertCountsLeadToTheirMethods,
  assertFits,
  launch,
  matches,
  PHONE,
  urlOf,
  visit,
} from "./browser.js";

const browser = await launch();
after(() => browser.close());

const inReport = (name, work, hash = "", options = {}) =>
  test(name, () => visit(browser, `large.html${hash}`, work, options));

const names = (page) => page.locator("#methods td.method").allTextContents();
const hashOf = (page) => new URL(page.url()).hash;
const filter = (page, facet, label) =>
  page.locator(`fieldset[name=${facet}] label`, { hasText: label }).locator("input");
const section = (page, title) =>
  page.locator("section", { has: page.locator(`h2:text("${title}")`) });
const opened = (page, name) => page.waitForSelector(`dialog[open] h2:text-is("${name}")`);
const closed = (page) => page.waitForSelector("dialog", { state: "hidden" });

inReport("every count leads to as many methods", assertCountsLeadToTheirMethods);

inReport("a cause narrows the list, with other filters and the search", async (page) => {
  await filter(page, "target", "arm64").check();
  await section(page, "Causes").getByRole("link", { name: "+inc reg", exact: true }).click();
  assert.equal(await matches(page), 2 * 135);
  await filter(page, "collection", "lib.spmi").check();
  await filter(page, "tier", "Tier1").check();
  assert.equal(await matches(page), 60);
  await page.fill("#search", "METHOD29 tier1");
  assert.deepEqual(
    await names(page),
    [292, 294, 296, 298].map((it) => `A:Method${it}()`),
  );
  await page.getByRole("button", { name: "Remove the filter Tier" }).click();
  await page.fill("#search", "method29");
  assert.equal(await matches(page), 9);
  await page.getByRole("button", { name: "Clear" }).click();
  assert.equal(await matches(page), 1196 + 4);
});

inReport("the address is the view: reload, Back and Forward keep it", async (page) => {
  await filter(page, "size", "smaller").check();
  await page.locator("#search").pressSequentially("method14");
  await page.getByRole("button", { name: "Change", exact: true }).click();
  const list = await names(page);
  await page.locator("#methods td.method a").first().click();
  await opened(page, list[0]);
  await page.check("#whole");
  await page.reload();
  await opened(page, list[0]);
  assert(await page.isChecked("#whole"));
  assert.deepEqual([await names(page), await page.inputValue("#search")], [list, "method14"]);
  await page.goBack();
  await page.goBack();
  await closed(page);
  await page.goBack();
  await page.goBack();
  assert.deepEqual([hashOf(page), await page.inputValue("#search")], ["#size=smaller", ""]);
  await page.goForward();
  assert.equal(await page.inputValue("#search"), "method14");
});

inReport(
  "a link opens the very context, on each target and in each collection",
  async (page) => {
    const addresses = new Map();
    for (const link of await page.locator("#methods td.method a").all()) {
      await link.click();
      await opened(page, "A:Method7()");
      addresses.set(hashOf(page), await page.innerText("#facts"));
      await page.keyboard.press("Escape");
      await page.waitForURL((url) => !url.hash.includes("open="));
    }
    assert.equal(new Set(addresses.values()).size, 4);
    for (const [hash, facts] of addresses) {
      await visit(browser, `large.html#${hash.split("open=")[1]}`, async (other) => {
        await opened(other, "A:Method7()");
        assert.equal(await other.innerText("#facts"), facts);
      });
    }
  },
  "#q=Method7(",
);

inReport("an id opens its first context, and with a target that one", async (page) => {
  await page.goto(urlOf("large.html#target=arm64&sort=-bytes"));
  await page.locator("#methods tbody tr").first().locator("td.number").first().click();
  await opened(page, "A:Method299()");
  const id = await page.innerText("#facts dd.code");
  for (const key of [id, `${id}%20arm64`]) {
    await page.goto(urlOf(`large.html#${key}`));
    await page.waitForSelector(`#facts dd:text-is("${key === id ? "x64" : "arm64"}")`);
  }
});

for (const hash of ["#50%", "#%E0%A4%A", "#sort=nothing&x=y&=", "#open=", "#__proto__=1"]) {
  inReport(
    `the address ${hash} shows the report`,
    async (page) => assert.equal(await matches(page), 1200),
    hash,
  );
}

inReport("an unknown id is said to be so", (page) => page.waitForSelector("#unknown"), "#abc");

inReport("the keyboard sorts, filters, opens and closes", async (page) => {
  const tabTo = async (locator) => {
    for (let presses = 0; presses < 200; presses++) {
      await page.keyboard.press("Tab");
      if (await locator.evaluate((it) => it === document.activeElement)) return;
    }
    assert.fail(`Tab never reaches ${locator}`);
  };
  await page.focus("#search");
  const cause = filter(page, "cause", "+inc reg");
  await tabTo(cause);
  await page.keyboard.press("Space");
  assert.equal(await matches(page), 4 * 135);
  assert(await cause.evaluate((it) => it === document.activeElement));
  await tabTo(page.getByRole("button", { name: "Change", exact: true }));
  await page.keyboard.press("Enter");
  const link = page.locator("#methods td.method a").first();
  await tabTo(link);
  await page.keyboard.press("Enter");
  await opened(page, "A:Method299()");
  await page.keyboard.press("Enter");
  await closed(page);
  await page.waitForTimeout(200);
  assert(await page.isHidden("dialog"));
  assert(await link.evaluate((it) => it === document.activeElement));
});

inReport("a scrolled list grows, and goes to its top when sorted", async (page) => {
  const first = (await names(page)).length;
  await page.locator("#rows").evaluate((it) => it.scrollTo(0, it.scrollHeight));
  await page.waitForSelector(`#methods tbody tr:nth-child(${first + 1})`);
  await page.getByRole("button", { name: "Method", exact: true }).click();
  assert.equal(await page.locator("#rows").evaluate((it) => it.scrollTop), 0);
  assert.equal((await names(page))[0], "A:Method1()");
});

inReport(
  "Next and Previous stay in the filtered list",
  async (page) => {
    const list = await names(page);
    assert.equal(list.length, 4);
    await page.locator("#methods td.method a").first().click();
    await opened(page, list[0]);
    assert(await page.isDisabled("#previous"));
    for (const name of list.slice(1)) {
      await page.click("#next");
      await opened(page, name);
    }
    assert(await page.isDisabled("#next"));
    await page.click("#close");
    await section(page, "Causes").locator("td.method a").first().click();
    await page.waitForSelector('#position:text-is("not in the list")');
    assert(await page.isDisabled("#next"));
  },
  "#q=method29&tier=Tier1&target=x64&collection=app.spmi&size=larger&cause=%2Binc+reg",
);

inReport("every `and N more` expands", async (page) => {
  const parts = [
    [section(page, "Causes"), "tbody tr:visible"],
    [section(page, "Gate missed_percent"), "tbody tr:visible"],
    [page.locator("fieldset[name=cause]"), "label"],
  ];
  for (const [part, rows] of parts) {
    const before = await part.locator(rows).count();
    const more = part.getByText(/^and \d+ more$/);
    const promised = Number((await more.innerText()).split(" ")[1]);
    await more.click();
    assert.equal(await part.locator(rows).count(), before + promised);
  }
});

inReport(
  "changed lines are marked without colour",
  async (page) => {
    await page.locator("#methods td.method a").first().click();
    await opened(page, "A:Method10()");
    assert.match(await page.locator("td.added").first().innerText(), /^\+ +call /);
    assert.match(await page.locator("td.removed").first().innerText(), /^- +inc /);
  },
  "#q=Method10(",
);

inReport(
  "it fits a phone",
  async (page) => {
    await assertFits(page);
    await page.locator("#methods td.method a").first().click();
    await page.waitForSelector("td.added");
    await assertFits(page);
  },
  "#sort=-bytes",
  PHONE,
);

test("names stay text", () =>
  visit(browser, "hostile.html", async (page) => {
    const hostile = JSON.parse(readFileSync(new URL(urlOf("hostile.json")), "utf8"));
    assert.deepEqual((await names(page)).sort(), hostile.toSorted());
    await page.fill("#search", "onerror");
    await page.locator("#methods td.method a").click();
    assert((await page.locator("td.added").first().textContent()).includes(hostile[0]));
    assert.deepEqual(await page.evaluate("[window.hacked, document.images.length]"), [
      undefined,
      0,
    ]);
  }));

test("long names fit a phone", () => visit(browser, "hostile.html", assertFits, PHONE));

test("a report with no difference", () => visit(browser, "unchanged.html#abc", assertAccessible));

// Times a trend page in Chromium, until it has been painted: `node trend-speed.js trend.html`.
import { pathToFileURL } from "node:url";
import { launch } from "./browser.js";

const TRIES = 5;
const PAINTED = `new Promise((done) =>
  requestAnimationFrame(() => setTimeout(() => done(performance.now()))))`;

const browser = await launch();
/** @type {number[]} */
const times = [];
for (let attempt = 0; attempt < TRIES; attempt++) {
  const page = await browser.newPage();
  await page.goto(pathToFileURL(process.argv[2]).href);
  times.push(Math.round(await page.evaluate(PAINTED)));
  await page.close();
}
await browser.close();
console.log(`opens in ${times.sort((one, other) => one - other).join(", ")} ms`);

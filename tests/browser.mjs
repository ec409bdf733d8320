// Opens a report in headless Chromium, uses it as a reader would, and prints what it saw as JSON.
//
//     node tests/browser.mjs CHROMIUM PAGE [FOLDER FOR SCREENSHOTS]

import { pathToFileURL } from "node:url";
import { chromium } from "../.tools/node/node_modules/playwright-core/index.mjs";

const [executablePath, file, pictures] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic"],
  // As root, Chromium starts only without its sandbox.
  chromiumSandbox: process.getuid?.() !== 0,
});
const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, offline: true });
page.setDefaultTimeout(120_000);

/** @type {{complaints: string[], requests: string[], [name: string]: unknown}} */
const seen = { complaints: [], requests: [] };
page.on("console", (message) => seen.complaints.push(message.text()));
page.on("pageerror", (error) => seen.complaints.push(error.message));
page.on("request", (request) => seen.requests.push(request.url()));
await page.goto(pathToFileURL(file).href);

for (const colorScheme of ["dark", "light"]) {
  await page.emulateMedia({ colorScheme });
  seen[colorScheme] = await page.evaluate(() => {
    const style = getComputedStyle(document.body);
    return { ink: style.color, page: style.backgroundColor };
  });
  if (pictures) await page.screenshot({ path: `${pictures}/${colorScheme}.png`, fullPage: true });
}
seen.sections = await page.locator("section").evaluateAll((all) => all.map((one) => one.id));
seen.text = await page.locator("main").textContent();
seen.elements = await page.evaluate(() => {
  return [...new Set([...document.querySelectorAll("main *")].map((one) => one.localName))];
});
seen.overflows = await page.evaluate(() => document.documentElement.scrollWidth > innerWidth);

const rows = () => page.locator("#tree tbody tr:visible > th > bdi").allTextContents();
seen.rows = await rows();
const heading = page.locator("#tree thead button").first();
await heading.click();
seen.byName = await rows();
await heading.click();
await page.locator("#tree thead button", { hasText: /^calls$/ }).click();
seen.byCalls = await rows();
await page.locator("#tree .fold").first().click();
seen.folded = await rows();

const frames = page.locator(".flame > svg");
const width = async () => (await frames.nth(1).locator("rect").boundingBox())?.width;
seen.zoom = [await width()];
for (const frame of [1, 0]) {
  await frames.nth(frame).click();
  seen.zoom.push(await width());
}

const complaints = [...seen.complaints];
seen.runsOtherScripts = await page.evaluate(() => {
  const script = document.createElement("script");
  script.textContent = "document.title = 'ran'";
  document.body.append(script);
  return document.title === "ran";
});
console.log(JSON.stringify({ ...seen, complaints }));
await browser.close();

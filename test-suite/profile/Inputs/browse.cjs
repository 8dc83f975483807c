// Uses two pages of steps.c in Chromium as a reader would.
// usage: node browse.cjs SMALL LARGE

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

const FILE = `é "it's" &amp; <!--<script></script><img src=x onerror=alert(1)>.c`;
const KERNEL_COLOUR = "47,111,214,255";
const ROW_HEIGHT = 26;

/** @param {Page} page */
const drawn = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));

/**
 * The points of the window at which the timeline is painted as a kernel, in the first row that has any.
 * @param {Page} page
 */
async function kernelPoints(page) {
  await drawn(page);
  return page.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ canvas, colour) => {
    const { left, top } = canvas.getBoundingClientRect();
    for (let y = 0; y < canvas.height; y++) {
      const line = canvas.getContext("2d")?.getImageData(0, y, canvas.width, 1).data ?? [];
      const isKernel = (/** @type {number} */ x) => line.slice(4 * x, 4 * x + 4).join() === colour;
      const columns = [...Array(canvas.width).keys()].filter(isKernel);
      if (columns.length) return columns.map((x) => ({ x: left + x + 0.5, y: top + y + 5 }));
    }
    return [];
  }, KERNEL_COLOUR);
}

/** @param {Page} page */
async function picture(page) {
  await drawn(page);
  return page.locator("canvas").evaluate((/** @type {HTMLCanvasElement} */ all) => all.toDataURL());
}

/** @param {Page} page */
async function view(page) {
  await drawn(page);
  const [length, whole] = (await page.locator("#view").innerText()).split(" of ");
  return { length, isWhole: length === whole };
}

/**
 * Zooms in on a kernel with the wheel until one is wide, and leaves the pointer on it.
 * @param {Page} page
 */
async function zoomToKernel(page) {
  await page.locator("#timeline").scrollIntoViewIfNeeded();
  for (let round = 0; round < 40; round++) {
    const points = await kernelPoints(page);
    const point = points[points.length >> 1];
    assert.ok(point, "a kernel is drawn");
    await page.mouse.move(point.x, point.y);
    if ((await page.locator("#tip").innerText()).startsWith("main:14\n") && round > 0) return point;
    await page.mouse.wheel(0, -200);
  }
  assert.fail("the pointer never came to a kernel");
}

/** @param {Page} page */
async function useSmall(page) {
  const command = `./<b>st'eps 10 0 </script></title>"é`;
  assert.equal(await page.title(), `Berth profile: ${command}`);
  assert.equal(await page.locator("#command").textContent(), command);
  assert.equal(await page.locator("img, b, .notice").count(), 0);
  const title = `${FILE}:103: this line brings 'größe[0:N]' back to the host again`;
  assert.deepEqual(await page.locator("#findings h3").allTextContents(), [title]);
  const cells = await page.locator("#lines td").allTextContents();
  assert.deepEqual(cells.slice(0, 4), [`${FILE}:100`, "größe[0:N]", "39.1 KiB", "3.91 KiB"]);

  const point = await zoomToKernel(page);
  assert.match(await page.locator("#tip").innerText(), /Variant: general/);
  await page.mouse.dblclick(point.x, point.y);
  const fitted = await kernelPoints(page);
  assert.ok(fitted.length > 400, "a double click fits the kernel");
  // A long first kernel leaves the view no room to move.
  await page.keyboard.press("+");
  const still = await picture(page);
  await page.mouse.down();
  await page.mouse.move(point.x + 50, point.y);
  await page.mouse.up();
  assert.ok((await picture(page)) !== still, "a drag moves the view");
  const before = await view(page);
  await page.keyboard.press("-");
  assert.notEqual((await view(page)).length, before.length);
  await page.locator("#reset").click();
  assert.ok((await view(page)).isWhole);

  // The host waits while a kernel runs.
  const tips = new Set();
  for (const { x, y } of (await kernelPoints(page)).slice(-40)) {
    await page.mouse.move(x, y - ROW_HEIGHT);
    tips.add((await page.locator("#tip").textContent())?.split("\n")[0]);
  }
  assert.ok(tips.has(`wait for größe[0:N] at ${FILE}:103`), [...tips].join());

  await page.getByRole("button", { name: "Show" }).click();
  assert.deepEqual(await kernelPoints(page), [], "a finding dims the other events");
}

/** @param {Page} page */
async function useLarge(page) {
  assert.match(await page.locator(".notice").innerText(), /the first 100,000 are recorded/);
  assert.ok((await view(page)).isWhole);
  await zoomToKernel(page);
  assert.ok(!(await view(page)).isWhole);
  await page.setViewportSize({ width: 420, height: 800 });
  await drawn(page);
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
}

async function main() {
  const executablePath = execSync("command -v chromium", { encoding: "utf8" }).trim();
  const chromiumSandbox = process.getuid?.() !== 0;
  const args = ["--disable-gpu", "--disable-quic"];
  const browser = await chromium.launch({ executablePath, chromiumSandbox, args });
  try {
    for (const [index, use] of [useSmall, useLarge].entries()) {
      const page = await browser.newPage({
        offline: true,
        viewport: { width: 1280, height: 1000 },
      });
      const address = pathToFileURL(process.argv[2 + index]).href;
      /** @type {string[]} */
      const surprises = [];
      page.on("pageerror", (error) => surprises.push(error.message));
      page.on("console", (message) => message.type() === "error" && surprises.push(message.text()));
      page.on("request", (request) => request.url() !== address && surprises.push(request.url()));
      await page.goto(address);
      await use(page);
      assert.deepEqual(surprises, []);
    }
  } finally {
    await browser.close();
  }
}

main();

// Draws the timeline that src/page.rs puts in the page as JSON. Times are in nanoseconds.

/**
 * @typedef {object} Subject
 * @property {string} title
 * @property {string} kind
 * @property {string | null} at
 * @property {string | null} cause
 * @property {boolean} is_staged
 * @property {{variant: string, grid: number[], block: number[]} | null} launch
 *
 * @typedef {{start: number, end: number, subject: number, bytes: number, batch: number}} Span
 * @typedef {{title: string, isHeading: boolean, spans: Span[], reach: number[]}} Row
 */

const LABEL_WIDTH = 190;
const AXIS_HEIGHT = 24;
const ROW_HEIGHT = 26;
const TICK_SPACING = 130;
const SHORTEST_VIEW = 100;
const HOVER_PIXELS = 3;
const FONT = "12px system-ui, sans-serif";

/** @param {string} selector */
const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @type {{subjects: Subject[], rows: {title: string, events: number[] | null}[]}} */
const data = JSON.parse(find("#data").textContent ?? "");
const canvas = /** @type {HTMLCanvasElement} */ (find("canvas"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const [scroller, tip] = [find("#scroller"), find("#tip")];
const rows = data.rows.map(({ title, events }) => makeRow(title, events));
const whole = rows.reduce((end, row) => Math.max(end, row.reach.at(-1) ?? 0), SHORTEST_VIEW);

const view = { start: 0, length: whole };
/** @type {Set<number> | null} The subjects of the finding that is shown. */
let shown = null;
let isDrawDue = false;

/**
 * Spans come by their start. `reach` has the latest end so far, since the host's may nest.
 * @param {string} title
 * @param {number[] | null} events
 * @returns {Row}
 */
function makeRow(title, events) {
  /** @type {Row} */
  const row = { title, isHeading: events === null, spans: [], reach: [] };
  for (let at = 0; events && at < events.length; at += 5) {
    const [start, length, subject, bytes, batch] = events.slice(at, at + 5);
    row.spans.push({ start, end: start + length, subject, bytes, batch });
    row.reach.push(Math.max(start + length, row.reach.at(-1) ?? 0));
  }
  return row;
}

/**
 * @param {Row} row
 * @param {number} from
 * @param {number} to
 * @param {(span: Span) => void} visit
 */
function forEachBetween({ spans, reach }, from, to, visit) {
  let [low, high] = [0, spans.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (reach[middle] < from) low = middle + 1;
    else high = middle;
  }
  for (let at = low; at < spans.length && spans[at].start <= to; at++) {
    if (spans[at].end >= from) visit(spans[at]);
  }
}

const plotWidth = () => Math.max(canvas.clientWidth - LABEL_WIDTH, 1);

/** @param {number} x */
const timeAt = (x) => view.start + ((x - LABEL_WIDTH) / plotWidth()) * view.length;

/**
 * With enough digits to tell it from a time that differs by `step`.
 * @param {number} time
 */
function formatTime(time, step = time / 100) {
  const power = Math.min(Math.floor(Math.log10(Math.max(time, step, 1)) / 3), 3);
  const decimals = Math.max(3 * power - Math.floor(Math.log10(Math.max(step, 1))), 0);
  return `${(time / 1000 ** power).toFixed(decimals)} ${["ns", "µs", "ms", "s"][power]}`;
}

function requestDraw() {
  if (!isDrawDue) requestAnimationFrame(draw);
  isDrawDue = true;
}

function draw() {
  isDrawDue = false;
  const style = getComputedStyle(canvas);
  /** @type {Map<string, string>} */
  const colours = new Map();
  /** @param {string} name */
  const colour = (name) => {
    if (!colours.has(name)) colours.set(name, style.getPropertyValue(`--${name}`));
    return colours.get(name) ?? "";
  };
  const [width, height] = [canvas.clientWidth, scroller.clientHeight];
  canvas.style.height = `${height}px`;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textBaseline = "middle";
  pen.font = FONT;

  const magnitude = 10 ** Math.floor(Math.log10((view.length * TICK_SPACING) / plotWidth()));
  const isWide = (/** @type {number} */ step) => (step / view.length) * plotWidth() >= TICK_SPACING;
  const step = [1, 2, 5].map((factor) => factor * magnitude).find(isWide) ?? 10 * magnitude;
  for (let tick = Math.ceil(view.start / step); tick * step <= view.start + view.length; tick++) {
    const x = LABEL_WIDTH + ((tick * step - view.start) / view.length) * plotWidth();
    pen.fillStyle = colour("rule");
    pen.fillRect(Math.round(x), 4, 1, height);
    pen.fillStyle = colour("quiet");
    drawText(tick ? formatTime(tick * step, step) : "0", x + 5, 0, width - x - 5);
  }

  pen.beginPath();
  pen.rect(0, AXIS_HEIGHT, width, height);
  pen.clip();
  rows.forEach((row, index) => {
    const top = AXIS_HEIGHT + index * ROW_HEIGHT - scroller.scrollTop;
    if (top > 0 - ROW_HEIGHT && top < height) drawRow(row, top, colour);
  });
  find("#view").textContent = `${formatTime(view.length)} of ${formatTime(whole)}`;
}

/**
 * Cuts the text to its room, and leaves out a text that would lose too much.
 * @param {string} text
 * @param {number} x
 * @param {number} top
 * @param {number} room
 */
function drawText(text, x, top, room) {
  const share = room / pen.measureText(text).width;
  const kept = [...text].slice(0, Math.max(Math.floor(text.length * share) - 2, 0));
  if (share >= 1) pen.fillText(text, x, top + ROW_HEIGHT / 2);
  else if (kept.length >= 6) pen.fillText(`${kept.join("")}…`, x, top + ROW_HEIGHT / 2, room);
}

/**
 * @param {Row} row
 * @param {number} top
 * @param {(name: string) => string} colour
 */
function drawRow(row, top, colour) {
  const [width, scale] = [canvas.clientWidth, plotWidth() / view.length];
  if (row.isHeading) {
    pen.fillStyle = colour("page");
    pen.fillRect(0, top + 1, width, ROW_HEIGHT - 2);
  }
  pen.fillStyle = colour(row.isHeading ? "text" : "quiet");
  pen.font = row.isHeading ? `600 ${FONT}` : FONT;
  drawText(row.title, 8, top, (row.isHeading ? width : LABEL_WIDTH) - 16);
  pen.font = FONT;

  // Of the spans that fall within one pixel, the first of each look is drawn.
  let column = -1;
  const looks = new Set();
  forEachBetween(row, view.start, view.start + view.length, (span) => {
    const left = LABEL_WIDTH + Math.max((span.start - view.start) * scale, 0);
    const size = Math.min(LABEL_WIDTH + (span.end - view.start) * scale, width) - left;
    const { kind, title } = data.subjects[span.subject];
    const isDim = shown !== null && !shown.has(span.subject);
    if (Math.floor(left) !== column) looks.clear();
    column = Math.floor(left);
    if (size < 1 && looks.has(isDim || kind)) return;
    looks.add(isDim || kind);
    pen.globalAlpha = isDim ? 0.15 : 1;
    pen.fillStyle = colour(kind);
    // A narrow span starts on a whole pixel, or it would be blended into two pale ones.
    if (size > 4) pen.fillRect(left, top + 3, size - 1, ROW_HEIGHT - 6);
    else pen.fillRect(column, top + 3, Math.max(size, 1), ROW_HEIGHT - 6);
    if (size > 40) {
      pen.fillStyle = "#ffffff";
      drawText(title, left + 4, top, size - 8);
    }
  });
  pen.globalAlpha = 1;
}

/**
 * The nearest to the pointer, and of those the innermost.
 * @param {MouseEvent} event
 */
function spanAt({ offsetX, offsetY }) {
  const row = rows[Math.floor((offsetY + scroller.scrollTop - AXIS_HEIGHT) / ROW_HEIGHT)];
  const time = timeAt(offsetX);
  const distance = (/** @type {Span} */ span) => Math.max(span.start - time, time - span.end, 0);
  /** @type {Span | undefined} */
  let nearest;
  if (row && offsetX >= LABEL_WIDTH && offsetY >= AXIS_HEIGHT) {
    forEachBetween(row, timeAt(offsetX - HOVER_PIXELS), timeAt(offsetX + HOVER_PIXELS), (span) => {
      if (!nearest || distance(span) <= distance(nearest)) nearest = span;
    });
  }
  return nearest;
}

/** @param {Span} span */
function describe({ start, end, subject, bytes, batch }) {
  const { title, kind, at, cause, is_staged, launch } = data.subjects[subject];
  const isCopy = kind === "upload" || kind === "download";
  const rate = isCopy && end > start ? `, ${(bytes / (end - start)).toPrecision(3)} GB/s` : "";
  const shape = (/** @type {number[]} */ sizes) => sizes.join(" × ").replace(/( × 1)+$/, "");
  const lines = [
    title,
    `${formatTime(end - start)}, from ${formatTime(start, Math.min(end - start, start / 100))}`,
    launch && at && `Launched at ${at}`,
    launch && `Variant: ${launch.variant}`,
    launch && `Blocks: ${shape(launch.grid)}; threads in each: ${shape(launch.block)}`,
    bytes > 0 && `${bytes.toLocaleString("en")} bytes${rate}`,
    isCopy && (is_staged ? "Staged through a buffer" : "Straight, with pinned memory"),
    isCopy && cause && `Forced back by ${cause}`,
    batch > 1 && `One of a batch of ${batch}, which share its time`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** @param {MouseEvent} event */
function showTip(event) {
  const span = spanAt(event);
  tip.hidden = !span;
  if (!span) return;
  tip.textContent = describe(span);
  const below = event.clientY + 16;
  const fits = below + tip.offsetHeight < innerHeight;
  tip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20), 0)}px`;
  tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 8}px`;
}

/**
 * @param {number} start
 * @param {number} length
 */
function setView(start, length) {
  view.length = Math.min(Math.max(length, SHORTEST_VIEW), whole);
  view.start = Math.min(Math.max(start, 0), whole - view.length);
  tip.hidden = true;
  requestDraw();
}

/** @param {number} factor */
function zoom(factor, fixed = view.start + view.length / 2) {
  const length = Math.max(view.length * factor, SHORTEST_VIEW);
  setView(fixed - ((fixed - view.start) * length) / view.length, length);
}

/** @param {number} share */
const move = (share) => setView(view.start + share * view.length, view.length);

/**
 * Dims all but a finding's events, or with no button shows the whole run.
 * @param {HTMLElement | null} button
 */
function showFinding(button) {
  for (const other of document.querySelectorAll("[data-subjects]")) {
    other.setAttribute("aria-pressed", String(other === button));
  }
  shown = button && new Set(button.dataset.subjects?.split(" ").map(Number));
  setView(0, whole);
  if (button) find("#timeline").scrollIntoView({ block: "nearest" });
}

/** @type {Record<string, () => void>} */
const KEYS = {
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => showFinding(null),
  ArrowLeft: () => move(-0.2),
  ArrowRight: () => move(0.2),
};

canvas.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || !(event.key in KEYS)) return;
  event.preventDefault();
  KEYS[event.key]();
});
canvas.addEventListener("wheel", (event) => {
  // Over the labels, the wheel scrolls the rows.
  if (event.offsetX < LABEL_WIDTH) return;
  event.preventDefault();
  if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) move(event.deltaX / plotWidth());
  else zoom(2 ** (event.deltaY / 200), timeAt(event.offsetX));
});
canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
canvas.addEventListener("pointermove", (event) => {
  if (event.buttons === 1) move(-event.movementX / plotWidth());
  else showTip(event);
});
canvas.addEventListener("pointerleave", () => {
  tip.hidden = true;
});
canvas.addEventListener("dblclick", (event) => {
  const span = spanAt(event);
  if (span) setView(1.5 * span.start - 0.5 * span.end, 2 * (span.end - span.start));
});
find("#zoom-in").addEventListener("click", KEYS["+"]);
find("#zoom-out").addEventListener("click", KEYS["-"]);
find("#reset").addEventListener("click", KEYS[0]);
for (const button of document.querySelectorAll("button")) {
  const toggle = () => showFinding(button.getAttribute("aria-pressed") === "true" ? null : button);
  if (button.dataset.subjects) button.addEventListener("click", toggle);
}
scroller.addEventListener("scroll", requestDraw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", requestDraw);
find("#rows").style.height = `${AXIS_HEIGHT + rows.length * ROW_HEIGHT}px`;
canvas.style.height = "0";
new ResizeObserver(requestDraw).observe(scroller);

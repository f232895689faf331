// Plays the page maps of each .replay. replay.py makes the data.
import { drawMap } from "./pagemap.js";

/** @typedef {{userids: string[], cells: number, times_s: number[], letters: string, captions: string[][]}} Panel */
/** @typedef {import("./pagemap.js").MapStyle & {logged_off: string, panels: Panel[]}} Replay */

const STEP_MS = 250;
const MOST_STEPS = 120;

/** @param {string} base64 */
async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

/**
 * @param {Element} parent
 * @param {string} selector
 */
function all(parent, selector) {
  return /** @type {HTMLInputElement[]} */ ([...parent.querySelectorAll(selector)]);
}

/**
 * @param {Replay} data
 * @param {Panel} panel
 * @param {Element} element
 * @param {number} time
 * @param {boolean} grouped
 */
function drawPanel(data, panel, element, time, grouped) {
  const frame = Math.max(
    0,
    panel.times_s.findLastIndex((each) => each <= time),
  );
  const size = panel.userids.length * panel.cells;
  const letters = panel.letters.slice(frame * size, (frame + 1) * size);
  const [phase, rates] = panel.captions[frame];
  const end = Math.max(...panel.times_s);
  const when = time > end ? `ended at ${Math.round(end)} s` : phase;
  all(element, ".phase")[0].textContent = when;
  all(element, ".rates")[0].textContent = rates;
  all(element, ".map").forEach((map, guest) => {
    const own = letters.slice(guest * panel.cells, (guest + 1) * panel.cells);
    drawMap(map, data, own[0] === data.logged_off ? null : own, grouped);
  });
  const count = (code = "") => letters.split(code).length - 1;
  const shown = size - count(data.logged_off) || 1;
  for (const share of all(element, "[data-code]")) {
    share.textContent = `${Math.round((100 * count(share.dataset.code)) / shown)}%`;
  }
}

/** @param {HTMLElement} replay */
async function start(replay) {
  /** @type {Replay} */
  const data = JSON.parse(all(replay, "script")[0].textContent);
  for (const panel of data.panels) {
    panel.letters = await unpack(panel.letters);
  }
  const [button, slider, clock, grouped] = [
    "button",
    "[type=range]",
    ".clock",
    "[type=checkbox]",
  ].map((selector) => all(replay, selector)[0]);
  const end = Math.max(...data.panels.flatMap((panel) => panel.times_s));
  const steps = Math.max(1, Math.min(MOST_STEPS, Math.round(end)));
  let timer = 0;

  function draw() {
    const time = end * (slider.valueAsNumber / steps);
    clock.textContent = `${Math.round(time)} s`;
    slider.setAttribute("aria-valuetext", `${Math.round(time)} seconds`);
    replay.querySelectorAll(".panel").forEach((element, number) => {
      drawPanel(data, data.panels[number], element, time, grouped.checked);
    });
  }

  function pause() {
    clearInterval(timer);
    timer = 0;
    button.textContent = "Play";
  }

  function advance() {
    slider.valueAsNumber = (slider.valueAsNumber + 1) % (steps + 1);
    draw();
    if (slider.valueAsNumber === steps) {
      pause();
    }
  }

  function play() {
    timer = window.setInterval(advance, STEP_MS);
    button.textContent = "Pause";
    advance();
  }

  button.addEventListener("click", () => (timer ? pause() : play()));
  grouped.addEventListener("change", draw);
  slider.addEventListener("input", () => {
    pause();
    draw();
  });
  // The end shows where the modes differ, even on paper. Play starts from the beginning.
  slider.max = String(steps);
  slider.valueAsNumber = steps;
  draw();
  replay.hidden = false;
  replay.previousElementSibling?.remove();
}

all(document.body, ".replay").forEach(start);

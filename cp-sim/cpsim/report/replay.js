// Plays the page maps of each .replay. replay.py makes the data.
"use strict";

const STEP_MS = 250;
const MOST_STEPS = 120;

async function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream).text();
}

function span(className, text) {
  return Object.assign(document.createElement("span"), { className, textContent: text });
}

// One guest's map. Grouped, it fills from the top down, so that its rows read as one bar.
function drawGuest(data, letters, grouped) {
  if (letters[0] === data.logged_off) {
    return ["logged off"];
  }
  const rows = letters.length / data.row_cells;
  if (grouped) {
    const sorted = data.states.flatMap(({ code }) => [...letters].filter((each) => each === code));
    const place = (n) => (n % data.row_cells) * rows + Math.floor(n / data.row_cells);
    letters = sorted.map((_, n) => sorted[place(n)]).join("");
  }
  return letters.match(new RegExp(`.{${data.row_cells}}`, "g")).map((row) => {
    const line = span("row", "");
    for (const run of row.match(/(.)\1*/g)) {
      const { code, glyph } = data.states.find((state) => state.code === run[0]);
      line.append(span(`state-${code}`, glyph.repeat(run.length)));
    }
    return line;
  });
}

function drawPanel(data, panel, element, time, grouped) {
  const frame = Math.max(0, panel.times_s.findLastIndex((each) => each <= time));
  const size = panel.userids.length * panel.cells;
  const letters = panel.letters.slice(frame * size, (frame + 1) * size);
  const [phase, rates] = panel.captions[frame];
  const end = panel.times_s.at(-1);
  const when = time > end ? `ended at ${Math.round(end)} s` : phase;
  element.querySelector(".phase").textContent = when;
  element.querySelector(".rates").textContent = rates;
  element.querySelectorAll(".map").forEach((map, guest) => {
    const own = letters.slice(guest * panel.cells, (guest + 1) * panel.cells);
    map.replaceChildren(...drawGuest(data, own, grouped));
  });
  const count = (code) => letters.split(code).length - 1;
  const shown = size - count(data.logged_off) || 1;
  for (const share of element.querySelectorAll("[data-code]")) {
    share.textContent = `${Math.round((100 * count(share.dataset.code)) / shown)}%`;
  }
}

async function start(replay) {
  const data = JSON.parse(replay.querySelector("script").textContent);
  for (const panel of data.panels) {
    panel.letters = await unpack(panel.letters);
  }
  const [button, slider, clock, grouped] = ["button", "[type=range]", ".clock", "[type=checkbox]"].map(
    (selector) => replay.querySelector(selector),
  );
  const end = Math.max(...data.panels.map((panel) => panel.times_s.at(-1)));
  const steps = Math.max(1, Math.min(MOST_STEPS, Math.round(end)));
  let timer = null;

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
    timer = null;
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
    timer = setInterval(advance, STEP_MS);
    button.textContent = "Pause";
    advance();
  }

  button.addEventListener("click", () => (timer === null ? play() : pause()));
  grouped.addEventListener("change", draw);
  slider.addEventListener("input", () => {
    pause();
    draw();
  });
  // The end shows where the modes differ, even on paper. Play starts from the beginning.
  slider.max = steps;
  slider.valueAsNumber = steps;
  draw();
  replay.hidden = false;
  replay.previousElementSibling.remove();
}

document.querySelectorAll(".replay").forEach(start);

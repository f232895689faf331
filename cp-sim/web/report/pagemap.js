// Draws a guest's page map, for the lab and for a report's replay.
// A report holds this file as it is, so its types are comments.

/** @typedef {{code: string, name: string, glyph: string, colour: string, ink: string, meaning: string}} PageState */
/** @typedef {{states: PageState[], row_cells: number}} MapStyle */

/**
 * Grouped, a map fills from the top down, so that its rows read as one bar.
 * @param {MapStyle} style
 * @param {string} letters
 */
function groupedByState({ states, row_cells }, letters) {
  const rows = letters.length / row_cells;
  const sorted = states.flatMap(({ code }) => [...letters].filter((each) => each === code));
  return sorted.map((_, n) => sorted[(n % row_cells) * rows + Math.floor(n / row_cells)]).join("");
}

/**
 * @param {MapStyle} style
 * @param {string} letters
 */
function drawRow({ states }, letters) {
  const row = Object.assign(document.createElement("span"), { className: "row" });
  for (const run of letters.match(/(.)\1*/g) ?? []) {
    const state = states.find(({ code }) => code === run[0]);
    const span = row.appendChild(document.createElement("span"));
    span.textContent = (state?.glyph ?? " ").repeat(run.length);
    Object.assign(span.style, {
      flexGrow: run.length,
      background: state?.colour,
      color: state?.ink,
    });
  }
  return row;
}

/**
 * @param {HTMLElement} map
 * @param {MapStyle} style
 * @param {string | null} letters A state's code for each sampled page, or null if logged off.
 * @param {boolean} grouped
 */
export function drawMap(map, style, letters, grouped) {
  if (letters === null) {
    map.replaceChildren("logged off");
    return;
  }
  const shown = grouped ? groupedByState(style, letters) : letters;
  const rows = shown.match(new RegExp(`.{${style.row_cells}}`, "g")) ?? [];
  map.style.setProperty("--row-cells", String(style.row_cells));
  map.replaceChildren(...rows.map((row) => drawRow(style, row)));
}

// One system: its rates, its guests' pages and balloons, its paging, and VMRM's reasons.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { drawMap } from "../report/pagemap.js";
import { whole } from "./parts";
import { TiersView } from "./TiersView";
import type { Guest, Picture } from "./types";
import { Explained, useWords } from "./words";

interface MapProps {
  guest: Guest;
  grouped?: boolean;
  followedCell?: number;
  onFollow?: (cell: number) => void;
}

/** A click, or the arrow keys and Enter, choose a page to follow. */
function PageMap({ guest, grouped = false, followedCell, onFollow }: MapProps) {
  const words = useWords();
  const map = useRef<HTMLSpanElement>(null);
  // A key or a click can come before the last one has been drawn.
  const chosen = useRef(0);
  const [cursor, showCursor] = useState(0);
  function setCursor(cell: number) {
    chosen.current = cell;
    showCursor(cell);
  }
  useLayoutEffect(() => {
    if (map.current) {
      drawMap(map.current, words, guest.cells, grouped);
    }
  }, [words, guest.cells, grouped]);

  const columns = words.row_cells;
  const cells = guest.cells?.length ?? columns;
  const rows = cells / columns;
  const drawn = <span class="map" ref={map} />;
  if (!onFollow || grouped || !guest.cells) {
    return (
      <span role="img" aria-label={`The pages of ${guest.userid}`}>
        {drawn}
      </span>
    );
  }
  const placeOf = (cell: number) => ({
    left: `${(100 * (cell % columns)) / columns}%`,
    top: `${(100 * Math.floor(cell / columns)) / rows}%`,
    width: `${100 / columns}%`,
    height: `${100 / rows}%`,
  });
  function move(event: KeyboardEvent) {
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns }[event.key];
    if (step) {
      event.preventDefault();
      setCursor((chosen.current + step + cells) % cells);
    }
  }
  function point(event: PointerEvent) {
    const box = (event.currentTarget as Element).getBoundingClientRect();
    const part = (share: number, parts: number) =>
      Math.max(0, Math.min(parts - 1, Math.floor(share * parts)));
    setCursor(
      part((event.clientY - box.top) / box.height, rows) * columns +
        part((event.clientX - box.left) / box.width, columns),
    );
  }
  const state = words.states.find(({ code }) => code === guest.cells?.[cursor])?.name;
  return (
    <button
      type="button"
      class="pages"
      aria-label={`Follow a page of ${guest.userid}: square ${cursor + 1}, ${state}. The arrow keys move.`}
      onKeyDown={move}
      onPointerDown={point}
      onClick={() => onFollow(chosen.current % cells)}
    >
      {drawn}
      <span class="cursor" style={placeOf(cursor % cells)} />
      {followedCell !== undefined && <span class="followed" style={placeOf(followedCell)} />}
    </button>
  );
}

function SizeBar({ guest, floor }: { guest: Guest; floor: number | null }) {
  const percent = (mib: number) => `${Math.min(100, (100 * mib) / guest.whole_mib)}%`;
  return (
    <span class="size">
      <span class="left" style={{ width: percent(guest.size_mib) }} />
      {floor ? <span class="floor" style={{ left: percent(floor) }} /> : null}
    </span>
  );
}

export function SystemView(props: {
  picture: Picture;
  grouped?: boolean;
  followed?: { userid: string; cell: number } | null;
  onFollow?: (userid: string, cell: number) => void;
}) {
  const { picture, followed, onFollow } = props;
  const { throughput, response_ms } = picture.rates;
  return (
    <section class="system" aria-label={`System ${picture.label}`}>
      <h2>
        {picture.label}{" "}
        <small>
          <Explained text={picture.method} />
        </small>
      </h2>
      <p class="rates">
        <span>
          <b>{throughput.toFixed(1)}</b> requests a second
        </span>
        <span>
          <b>{response_ms === null ? "no" : `${whole(response_ms)} ms`}</b>{" "}
          <Explained text="response time" />
        </span>
      </p>
      <div class="guests">
        {picture.guests.map((guest) => (
          <div class="guest" key={guest.userid}>
            <span class="name">
              {guest.userid}
              <br />
              {whole(guest.size_mib)} MiB
            </span>
            <div>
              <PageMap
                guest={guest}
                grouped={props.grouped}
                followedCell={followed?.userid === guest.userid ? followed.cell : undefined}
                onFollow={onFollow && ((cell) => onFollow(guest.userid, cell))}
              />
              <SizeBar guest={guest} floor={picture.floor_mib} />
            </div>
          </div>
        ))}
      </div>
      <TiersView tiers={picture.tiers} rates={picture.rates} />
      <ul class="decisions small" aria-label="VMRM's reasons">
        {picture.decisions.map((text, number) => (
          <li key={number}>
            <Explained text={`VMRM at ${text}.`} />
          </li>
        ))}
        {picture.floor_mib === null && !picture.decisions.length && (
          <li>
            <Explained text="VMRM has nothing to do in this mode." />
          </li>
        )}
        {picture.warnings.map((text) => (
          <li class="warning" key={text}>
            <Explained text={`Warning: ${text}.`} />
          </li>
        ))}
      </ul>
    </section>
  );
}

export function Legend() {
  const { states } = useWords();
  const marks = [
    ["size", "Under a map: the guest's size, then its balloon. The notch is the floor."],
    ["of-guests", "In a meter: the guests' pages"],
    ["of-cache", "In a meter: the minidisk cache"],
    ["arrow", "Arrows: pages moved in a second"],
  ];
  return (
    <ul class="legend small" aria-label="What the colours mean">
      {states.map(({ name, glyph, colour, ink, meaning }) => (
        <li key={name}>
          <span class="key" style={{ background: colour, color: ink }} aria-hidden="true">
            {glyph.repeat(2)}
          </span>
          <span>
            <b>{name}</b>: <Explained text={meaning} />
          </span>
        </li>
      ))}
      {marks.map(([kind, text]) => (
        <li key={kind}>
          <span class={`key ${kind}`} />
          <span>
            <Explained text={text} />
          </span>
        </li>
      ))}
    </ul>
  );
}

// The systems side by side, with the controls of time above and the tools below.
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { ChartView } from "./ChartView";
import { messageOf, watcher } from "./engine";
import type { SetUp } from "./link";
import { Notes, Problem, Share, whole } from "./parts";
import { SetUpForm } from "./SetUpForm";
import { Legend, SystemView } from "./SystemView";
import { CommandTool, FollowTool, MeasureTool } from "./tools";
import type { Chart, Point, Rates } from "./types";
import type { Watch, Watched } from "./useWatch";
import { Explained, TermList, useWords } from "./words";

export const USUAL_SET_UP: SetUp = { modes: ["none", "both"], settings: [] };
const SPEEDS = [0.2, 1, 2, 5, 10, 20, 100];
const TOOLS = ["Change the set-up", "Follow a page", "CP commands", "Measure", "All the words"];
const CHART_EVERY_MS = 400;

export interface Pace {
  speed: number;
  isPaused: boolean;
}

/** Charts cost more to draw than maps, so they are drawn less often. */
function History({ charts, history }: { charts: Chart[]; history: Point[] }) {
  const latest = useRef(history);
  latest.current = history;
  const [points, setPoints] = useState(history);
  useEffect(() => {
    const timer = setInterval(() => setPoints(latest.current), CHART_EVERY_MS);
    return () => clearInterval(timer);
  }, []);
  const layers = useMemo(
    () =>
      charts.map(({ name }) =>
        (points[0]?.rates ?? []).map((_, system) =>
          points.map(({ time_s, rates }) => ({ x: time_s, y: rates[system][name as keyof Rates] })),
        ),
      ),
    [charts, points],
  );
  return (
    <div class="history">
      {charts.map((chart, number) => (
        <ChartView chart={chart} layers={layers[number]} key={chart.name} />
      ))}
    </div>
  );
}

export function WatchView(props: {
  watch: Watch;
  watched: Watched;
  pace: Pace;
  setPace: (pace: Pace) => void;
}) {
  const { watch, watched, pace, setPace } = props;
  const { setUp, started, moment, serial } = watched;
  const { terms } = useWords();
  const [tool, setTool] = useState(TOOLS[0]);
  const [grouped, setGrouped] = useState(false);
  const [problem, setProblem] = useState("");
  const labels = moment.pictures.map(({ label }) => label);
  // VMRM's reasons vary in length. What lies below them must not move away from a finger.
  const systems = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (systems.current) {
      systems.current.style.minHeight = `${systems.current.getBoundingClientRect().height}px`;
    }
  });
  useEffect(() => {
    const forget = () => systems.current?.style.removeProperty("min-height");
    addEventListener("resize", forget);
    return () => removeEventListener("resize", forget);
  }, []);
  const refresh = () => watch.advance(0);
  const attempt = (action: Promise<unknown>) =>
    action.then(
      () => setProblem(""),
      (error) => setProblem(messageOf(error)),
    );

  async function follow(system: number, userid: string, cell: number) {
    await attempt(watcher.call("follow", system, userid, cell));
    setTool("Follow a page");
    await refresh();
    await new Promise(requestAnimationFrame);
    document.querySelector(".follow")?.scrollIntoView({ block: "nearest" });
  }

  function step() {
    setPace({ ...pace, isPaused: true });
    watch.advance(1);
  }

  const form = useMemo(
    () => (
      <SetUpForm
        watched={{ setUp, started }}
        usual={USUAL_SET_UP}
        start={watch.start}
        key={serial}
      />
    ),
    [setUp, started, serial, watch.start],
  );
  return (
    <main>
      <div class="buttons time">
        <button
          type="button"
          class="chief"
          onClick={() => setPace({ ...pace, isPaused: !pace.isPaused })}
        >
          {pace.isPaused ? "Run" : "Pause"}
        </button>
        <button type="button" onClick={step}>
          Step 1 s
        </button>
        <button type="button" onClick={() => attempt(watch.start(setUp))}>
          Restart
        </button>
        <label>
          Speed{" "}
          <select
            id="speed"
            value={pace.speed}
            onChange={(event) => setPace({ ...pace, speed: Number(event.currentTarget.value) })}
          >
            {SPEEDS.map((speed) => (
              <option value={speed} key={speed}>
                {speed}× real time
              </option>
            ))}
          </select>
        </label>
        <span class="clock" role="timer">
          {watch.isStarting ? "Starting …" : `${whole(Math.floor(moment.time_s))} s`}
        </span>
        <label>
          <input type="checkbox" checked={grouped} onChange={() => setGrouped(!grouped)} /> Sort
          pages by state
        </label>
        <Share link={{ watch: setUp }} key={serial} />
      </div>
      <Problem
        text={watch.failure ? `${watch.failure}\nPress Restart, or change the set-up.` : problem}
      />
      <p class="small">
        <Explained
          text={`${setUp.file ? `${setUp.file.name}: ` : ""}${started.description} Each square below is a page sampled from a guest.`}
        />
      </p>
      <div class="small">
        <Notes notes={started.notes} />
      </div>
      <div class={pace.isPaused ? "stage" : "stage running"}>
        <div class="systems" ref={systems} key={serial}>
          {moment.pictures.map((picture, system) => (
            <SystemView
              key={picture.label}
              picture={picture}
              grouped={grouped}
              followed={moment.followed?.system === system ? moment.followed : null}
              onFollow={(userid, cell) => follow(system, userid, cell)}
            />
          ))}
        </div>
        <Legend />
        <History charts={started.charts} history={watched.history} key={-serial} />
      </div>
      <nav class="tabs" aria-label="Tools">
        {TOOLS.map((name) => (
          <button
            type="button"
            aria-pressed={name === tool}
            onClick={() => setTool(name)}
            key={name}
          >
            {name}
          </button>
        ))}
      </nav>
      <section id="tool" aria-label={tool}>
        {tool === "Change the set-up" && form}
        {tool === "Follow a page" && <FollowTool moment={moment} refresh={refresh} />}
        {tool === "CP commands" && <CommandTool labels={labels} refresh={refresh} key={serial} />}
        {tool === "Measure" && <MeasureTool setUp={setUp} key={serial} />}
        {tool === "All the words" && <TermList terms={terms} />}
      </section>
    </main>
  );
}

// What a student can do with the running systems: follow a page, give commands, and measure.
import { useRef, useState } from "preact/hooks";
import { ChartView } from "./ChartView";
import { measurer, messageOf, watcher } from "./engine";
import type { SetUp } from "./link";
import { Download, Figures, Notes, Paragraphs, Problem, whole } from "./parts";
import type { Measurement, Moment } from "./types";
import { useRun } from "./useRun";
import { Explained, useWords } from "./words";

const USAGES: Record<string, string> = { S: "stable", U: "unused", V: "volatile", P: "volatile" };
const CONTENTS: Record<string, string> = { r: "resident", p: "paged out", z: "without a frame" };
const PLACES: Record<string, string> = {
  STORAGE: "in real storage",
  SHARED: "in a frame that merged pages share",
  XSTORE: "in xstor",
  DASD: "on a paging disk",
  NOWHERE: "nowhere",
};
const EXAMPLES = {
  "INDICATE LOAD": "how busy the system is",
  "INDICATE USER LINUX01": "where one guest's pages are",
  "CPSIM STORAGE 200M": "takes real storage away",
  "SET MDCACHE SYSTEM OFF": "turns the minidisk cache off",
  HELP: "lists all commands",
};

function stateInWords(state: string): string {
  return `${USAGES[state[0]] ?? "busy"}, ${CONTENTS[state[1]] ?? "for a moment"}`;
}

export function FollowTool({ moment, refresh }: { moment: Moment; refresh: () => void }) {
  const { states } = useWords();
  const [refusal, setRefusal] = useState("");
  const page = moment.followed;
  if (!page) {
    const hint =
      "Click a square in a guest's map to follow that page. Or reach a map with Tab, move with the arrow keys, and press Enter. The pages must not be sorted by state.";
    return <Paragraphs texts={[hint]} />;
  }
  async function steal() {
    setRefusal(await watcher.call("steal").then(() => "", messageOf));
    refresh();
  }
  const steps = page.transitions.map((step) => [
    `${step.time_s.toFixed(2)} s`,
    stateInWords(step.old),
    stateInWords(step.new),
    step.meaning,
  ]);
  const { label, guests } = moment.pictures[page.system];
  const letter = guests.find(({ userid }) => userid === page.userid)?.cells?.[page.cell];
  const state = states.find(({ code }) => code === letter);
  const where = `The page at address ${page.address} of ${page.userid}, in system “${label}”,`;
  const now = `is ${state?.name}: ${state?.meaning}. Its contents are ${PLACES[page.place]}.`;
  return (
    <div class="follow">
      <Paragraphs texts={[`${where} ${now}`]} />
      <button type="button" onClick={steal}>
        Have CP steal its frame
      </button>
      <Problem text={refusal} />
      {steps.length ? (
        <Figures table={[["Time", "Was", "Became", "Why"], ...steps]} />
      ) : (
        <p>Its state has not changed since you chose it.</p>
      )}
    </div>
  );
}

export function CommandTool({ labels, refresh }: { labels: string[]; refresh: () => void }) {
  const input = useRef<HTMLInputElement>(null);
  const [answers, setAnswers] = useState<string[]>([]);
  const [problem, setProblem] = useState("");
  async function send(command: string) {
    if (input.current) {
      input.current.value = command;
    }
    try {
      const given = await watcher.call("command", command);
      setAnswers(
        given.map(({ rc, lines }) => [...lines, rc ? `Ready(${rc});` : "Ready;"].join("\n")),
      );
      setProblem("");
    } catch (error) {
      setProblem(messageOf(error));
    }
    refresh();
  }
  return (
    <>
      <form
        class="buttons"
        onSubmit={(event) => {
          event.preventDefault();
          send(input.current?.value ?? "");
        }}
      >
        <label for="command">A command for every system's CP</label>
        <input id="command" ref={input} maxLength={240} />
        <button type="submit" class="chief">
          Send
        </button>
      </form>
      <ul class="examples small">
        {Object.entries(EXAMPLES).map(([command, meaning]) => (
          <li key={command}>
            <button type="button" onClick={() => send(command)}>
              {command}
            </button>{" "}
            <Explained text={meaning} />
          </li>
        ))}
      </ul>
      <Problem text={problem} />
      <div class="answers" aria-live="polite">
        {answers.map((answer, number) => (
          <div key={labels[number]}>
            <h3>{labels[number]}</h3>
            <pre>{answer}</pre>
          </div>
        ))}
      </div>
    </>
  );
}

export function MeasureTool({ setUp }: { setUp: SetUp }) {
  const { outcome, pictures, problem, isBusy, run, stop } = useRun<Measurement>();
  const latest = pictures.at(-1);
  const method =
    "The figures above change from moment to moment. A measurement starts each system afresh, fills its page cache, waits until it is steady, and then counts. CP commands that you gave play no part.";
  return (
    <div class="measure">
      <Paragraphs texts={[method]} />
      <div class="buttons">
        <button
          type="button"
          class="chief"
          onClick={() => (isBusy ? stop() : run(() => measurer.call("measure", setUp)))}
        >
          {isBusy ? "Stop" : "Measure this set-up"}
        </button>
        {isBusy && (
          <span>Measuring{latest && ` ${latest.label}, at ${whole(latest.time_s)} s`} …</span>
        )}
        {outcome && <Download name="result.json" text={outcome.result} label="Save result.json" />}
      </div>
      <Problem text={problem} />
      {outcome && (
        <>
          <h3 class="headline">{outcome.headline} (modelled)</h3>
          <div class="beside">
            <div>
              {outcome.parts.map(([heading, sentences]) => (
                <p key={heading}>
                  <b>{heading}.</b> <Explained text={sentences.join(" ")} />
                </p>
              ))}
              <Notes notes={outcome.notes} />
            </div>
            <div>
              <ChartView chart={outcome.chart} />
              <Figures table={outcome.table} />
            </div>
          </div>
        </>
      )}
    </div>
  );
}

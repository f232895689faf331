// The lessons: read, predict, run, and read why.
import { useEffect, useRef, useState } from "preact/hooks";
import { ChartView } from "./ChartView";
import { measurer, messageOf, watcher } from "./engine";
import { type LessonChoice, settingsIn } from "./link";
import { Download, Figures, FileChoice, Notes, Paragraphs, Problem, Share } from "./parts";
import { Legend, SystemView } from "./SystemView";
import type { Finding, Opening } from "./types";
import { useRun } from "./useRun";
import { Explained, TermList } from "./words";

type Choose = (choice: LessonChoice) => void;

function Outcome({ finding }: { finding: Finding }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    heading.current?.focus();
    heading.current?.scrollIntoView();
  }, []);
  return (
    <section class="outcome">
      <h3 tabIndex={-1} ref={heading}>
        Result (modelled)
      </h3>
      <p class="verdict">{finding.verdict}</p>
      <TermList terms={finding.terms} />
      <div class="beside">
        <Figures table={finding.table} />
        {finding.chart && <ChartView chart={finding.chart} />}
      </div>
      <h3>Why</h3>
      <Paragraphs texts={finding.explanation} />
      <Notes notes={finding.notes} />
    </section>
  );
}

function Lesson({ choice, opening }: { choice: LessonChoice; opening: Opening }) {
  const [prediction, setPrediction] = useState<string | null>(null);
  const { outcome, pictures, problem, isBusy, run, stop } = useRun<Finding>();
  return (
    <>
      <h2>{opening.title}</h2>
      <h3>Words</h3>
      <TermList terms={opening.terms} />
      <h3>The situation</h3>
      <Paragraphs texts={opening.paragraphs} />
      {choice.settings.length > 0 && <p>Changed for this run: {choice.settings.join(", ")}.</p>}
      <h3>Predict</h3>
      <fieldset class="choices" disabled={isBusy || Boolean(outcome)}>
        <legend>
          <Explained text={opening.question} />
        </legend>
        {Object.entries(opening.choices).map(([letter, text]) => (
          <label key={letter}>
            <input
              type="radio"
              name="prediction"
              value={letter}
              onChange={() => setPrediction(letter)}
            />{" "}
            {letter}) {text}
          </label>
        ))}
      </fieldset>
      <div class="buttons">
        <button
          type="button"
          class="chief"
          onClick={() =>
            isBusy ? stop() : run(() => measurer.call("run_lesson", choice, prediction))
          }
        >
          {isBusy ? "Stop" : "Run the experiment"}
        </button>
        <span role="status">{isBusy && "Running …"}</span>
      </div>
      <Problem text={problem} />
      {outcome && <Outcome finding={outcome} />}
      {pictures.length > 0 && (
        <>
          <h3>{isBusy ? "The runs" : "Each run in its last seconds"}</h3>
          <div class="systems">
            {pictures.map((picture) => (
              <SystemView picture={picture} key={picture.label} />
            ))}
          </div>
          <Legend />
        </>
      )}
    </>
  );
}

function Variation(props: {
  choice: LessonChoice;
  choose: Choose;
  onProblem: (text: string) => void;
}) {
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        try {
          const settings = settingsIn(`${new FormData(event.currentTarget).get("changes")}`);
          props.choose({ ...props.choice, settings });
        } catch (error) {
          props.onProblem(messageOf(error));
        }
      }}
    >
      <h3>What if?</h3>
      <label class="more">
        Change the experiment, with one key on each line, and predict again.
        <textarea
          name="changes"
          rows={2}
          placeholder="system.storage=1G"
          autocapitalize="off"
          defaultValue={props.choice.settings.join("\n")}
        />
      </label>
      <button type="submit">Start again with these changes</button>
    </form>
  );
}

export function LessonView({ choice, choose }: { choice: LessonChoice; choose: Choose }) {
  const [lessons, setLessons] = useState<{ name: string; title: string }[]>([]);
  const [opened, setOpened] = useState<{ choice: LessonChoice; opening: Opening } | null>(null);
  const [problem, setProblem] = useState("");
  useEffect(() => {
    watcher.call("lessons").then(setLessons, (error) => setProblem(messageOf(error)));
  }, []);
  useEffect(() => {
    let isWanted = true;
    setOpened(null);
    setProblem("");
    watcher.call("open_lesson", choice).then(
      (opening) => isWanted && setOpened({ choice, opening }),
      (error) => isWanted && setProblem(messageOf(error)),
    );
    scrollTo({ top: 0 });
    return () => {
      isWanted = false;
    };
  }, [choice]);
  const name = typeof choice.source === "string" ? `${choice.source}.toml` : choice.source.name;
  return (
    <main class="lessons">
      <nav aria-label="Lessons">
        {lessons.map(({ name, title }, number) => (
          <button
            type="button"
            key={name}
            aria-pressed={name === choice.source}
            onClick={() => choose({ source: name, settings: [] })}
          >
            {number + 1}. {title}
          </button>
        ))}
        <div class="buttons">
          <FileChoice
            label="Open a lesson file"
            onFile={(source) => choose({ source, settings: [] })}
            onProblem={setProblem}
          />
          {opened?.opening.source && (
            <Download name={name} text={opened.opening.source} label="Save this lesson's file" />
          )}
          {opened && <Share link={{ lesson: choice }} />}
        </div>
      </nav>
      <article>
        <Problem text={problem} />
        {opened && <Lesson {...opened} />}
        {(opened || (problem && choice.settings.length > 0)) && (
          <Variation choice={choice} choose={choose} onProblem={setProblem} />
        )}
      </article>
    </main>
  );
}

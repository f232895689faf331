// Changes the modes, the machine, the load and VMRM's settings.
import { useState } from "preact/hooks";
import { messageOf } from "./engine";
import { type SetUp, settingsIn } from "./link";
import { FileChoice, Problem } from "./parts";
import type { Control } from "./types";
import type { Watched } from "./useWatch";
import { Explained, useWords } from "./words";

const SYSTEMS = ["First", "Second", "Third", "Fourth"];

function keyOf(setting: string): string {
  return setting.split("=")[0].trim().toLowerCase();
}

function Field({ control: { key, label, help, choices, value } }: { control: Control }) {
  const common = { id: key, name: key, "aria-describedby": `${key}-help` };
  return (
    <div class="field">
      <label for={key}>{label}</label>
      {choices.length ? (
        <select {...common}>
          {[...new Set([value, ...choices])].map((choice) => (
            <option value={choice} key={choice}>
              {{ true: "on", false: "off" }[choice] ?? choice}
            </option>
          ))}
        </select>
      ) : (
        <input {...common} defaultValue={value} maxLength={40} autocapitalize="off" />
      )}
      <small id={`${key}-help`}>
        <Explained text={help} />
      </small>
    </div>
  );
}

export function SetUpForm(props: {
  watched: Pick<Watched, "setUp" | "started">;
  usual: SetUp;
  start: (setUp: SetUp) => Promise<void>;
}) {
  const { setUp, started } = props.watched;
  const { modes } = useWords();
  const [chosen, setChosen] = useState(SYSTEMS.map((_, number) => setUp.modes[number] ?? ""));
  const [problem, setProblem] = useState("");
  const isInForm = (setting: string) => started.controls.some(({ key }) => key === keyOf(setting));

  async function attempt(make: () => SetUp) {
    try {
      await props.start(make());
      scrollTo({ top: 0 });
      document.querySelector<HTMLElement>(".time button")?.focus();
    } catch (error) {
      setProblem(messageOf(error));
    }
  }

  /** Only what was changed becomes a setting, so that defaults still follow the other keys. */
  function read(form: FormData): SetUp {
    const changed = started.controls
      .filter(({ key, value }) => form.get(key) !== value)
      .map(({ key }) => `${key}=${form.get(key)}`);
    const all = [
      ...setUp.settings.filter(isInForm),
      ...changed,
      ...settingsIn(`${form.get("more")}`),
    ];
    const settings = [...new Map(all.map((setting) => [keyOf(setting), setting])).values()];
    return { ...setUp, modes: chosen.filter(Boolean), settings };
  }

  return (
    <form
      class="set-up"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        attempt(() => read(form));
      }}
    >
      <fieldset>
        <legend>The systems' modes</legend>
        {SYSTEMS.map((name, number) => (
          <div class="field" key={name}>
            <label for={`mode-${number}`}>{name}</label>
            <select
              id={`mode-${number}`}
              value={chosen[number]}
              onChange={(event) => setChosen(chosen.with(number, event.currentTarget.value))}
            >
              {[...new Set(["", ...Object.keys(modes), ...setUp.modes])].map((mode) => (
                <option value={mode} key={mode}>
                  {mode || "no system"}
                </option>
              ))}
            </select>
            <small>
              <Explained text={Object.hasOwn(modes, chosen[number]) ? modes[chosen[number]] : ""} />
            </small>
          </div>
        ))}
      </fieldset>
      {[...new Set(started.controls.map(({ group }) => group))].map((group) => (
        <fieldset key={group}>
          <legend>
            <Explained text={group} />
          </legend>
          {started.controls
            .filter((control) => control.group === group)
            .map((control) => (
              <Field control={control} key={control.key} />
            ))}
        </fieldset>
      ))}
      <label class="more">
        Any other keys of an experiment, one on each line
        <textarea
          name="more"
          rows={2}
          placeholder="system.level=7"
          autocapitalize="off"
          defaultValue={setUp.settings.filter((setting) => !isInForm(setting)).join("\n")}
        />
      </label>
      <div class="buttons">
        <button type="submit" class="chief">
          Apply and restart
        </button>
        <button type="button" onClick={() => attempt(() => props.usual)}>
          Back to the classroom's set-up
        </button>
        <FileChoice
          label="Open an experiment file"
          onFile={(file) => attempt(() => ({ modes: chosen.filter(Boolean), settings: [], file }))}
          onProblem={setProblem}
        />
      </div>
      <Problem text={problem} />
    </form>
  );
}

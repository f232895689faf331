// Small pieces that several views use.
import { useState } from "preact/hooks";
import { messageOf } from "./engine";
import { addressOf, type Link, type StoredFile, storedFile } from "./link";
import { Explained } from "./words";

export function whole(value: number): string {
  return Math.round(value).toLocaleString("en");
}

export function Problem({ text }: { text: string }) {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}

export function Notes({ notes }: { notes: string[] }) {
  return <Paragraphs texts={notes.map((note) => `Note: ${note}.`)} />;
}

export function Paragraphs({ texts }: { texts: string[] }) {
  return (
    <>
      {texts.map((text) => (
        <p key={text}>
          <Explained text={text} />
        </p>
      ))}
    </>
  );
}

/** The first row holds the headings, and the first column the names. */
export function Figures({ table: [headings, ...rows] }: { table: string[][] }) {
  return (
    <table class="figures">
      <thead>
        <tr>{headings.map((heading) => (heading ? <th scope="col">{heading}</th> : <td />))}</tr>
      </thead>
      <tbody>
        {rows.map(([name, ...cells]) => (
          <tr>
            <th scope="row">
              <Explained text={name} />
            </th>
            {cells.map((cell) => (
              <td class={/^([\d,.]+|none)$/.test(cell) ? "" : "text"}>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function FileChoice(props: {
  label: string;
  onFile: (file: StoredFile) => void;
  onProblem: (text: string) => void;
}) {
  async function choose(input: HTMLInputElement) {
    try {
      if (input.files?.[0]) {
        props.onFile(await storedFile(input.files[0]));
      }
    } catch (error) {
      props.onProblem(messageOf(error));
    }
    input.value = ""; // So that the same file can be chosen again once it is mended.
  }
  return (
    <label class="file">
      {props.label}
      <input type="file" onChange={(event) => choose(event.currentTarget)} />
    </label>
  );
}

export function Download({ name, text, label }: { name: string; text: string; label: string }) {
  function save() {
    const href = URL.createObjectURL(new Blob([text]));
    Object.assign(document.createElement("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  return (
    <button type="button" onClick={save}>
      {label}
    </button>
  );
}

export function Share({ link }: { link: Link }) {
  const [address, setAddress] = useState("");
  return (
    <div class="share">
      <button
        type="button"
        aria-expanded={Boolean(address)}
        onClick={async () => setAddress(address ? "" : await addressOf(link))}
      >
        Share a link
      </button>
      {address && (
        <label>
          Copy this. It opens the same {"watch" in link ? "set-up" : "lesson"}.
          <input readOnly value={address} onFocus={(event) => event.currentTarget.select()} />
        </label>
      )}
    </div>
  );
}

// Explains each term where it appears.
import { type ComponentChildren, createContext } from "preact";
import { useContext, useMemo, useState } from "preact/hooks";
import type { Term, Vocabulary } from "./types";

interface Words extends Vocabulary {
  explain: (term: Term) => void;
  patterns: RegExp[];
}

const Context = createContext<Words | null>(null);

export function useWords(): Words {
  const words = useContext(Context);
  if (!words) {
    throw new Error("there is no Glossary around this");
  }
  return words;
}

export function Glossary(props: { vocabulary: Vocabulary; children: ComponentChildren }) {
  const [term, explain] = useState<Term | null>(null);
  const words = useMemo(() => {
    const patterns = props.vocabulary.terms.map(
      ({ pattern }) => new RegExp(`\\b(?:${pattern})\\b`, "i"),
    );
    return { ...props.vocabulary, explain, patterns };
  }, [props.vocabulary]);
  return (
    <Context.Provider value={words}>
      {props.children}
      <div role="status" class={term ? "meaning" : ""}>
        {term && (
          <>
            <p>
              <strong>{term.name}.</strong> <Explained text={term.meaning} />
            </p>
            <button type="button" onClick={() => explain(null)}>
              Close
            </button>
          </>
        )}
      </div>
    </Context.Provider>
  );
}

/** The first use of each term is a button that shows its meaning. */
export function Explained({ text }: { text: string }) {
  const { terms, patterns, explain } = useWords();
  const parts = useMemo(() => {
    const found = terms
      .flatMap((term, number) => {
        const match = patterns[number].exec(text);
        return match ? [{ term, start: match.index, end: match.index + match[0].length }] : [];
      })
      .sort((a, b) => a.start - b.start || b.end - a.end);
    const pieces: ComponentChildren[] = [];
    let done = 0;
    for (const { term, start, end } of found) {
      if (start >= done) {
        pieces.push(
          text.slice(done, start),
          <button type="button" class="term" title={term.meaning} onClick={() => explain(term)}>
            {text.slice(start, end)}
          </button>,
        );
        done = end;
      }
    }
    return [...pieces, text.slice(done)];
  }, [text, terms, patterns, explain]);
  return <>{parts}</>;
}

export function TermList({ terms }: { terms: Term[] }) {
  return (
    <dl class="terms">
      {terms.map((term) => (
        <div key={term.name}>
          <dt>{term.name}.</dt> <dd>{term.meaning}</dd>
        </div>
      ))}
    </dl>
  );
}

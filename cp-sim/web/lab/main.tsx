// The lab's page: it opens what the link names, and switches between watching and the lessons.
import "../report/pagemap.css";
import "./lab.css";
import "./system.css";
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { messageOf, watcher } from "./engine";
import { LessonView } from "./LessonView";
import { addressOf, type LessonChoice, linkIn } from "./link";
import { Problem } from "./parts";
import type { Vocabulary } from "./types";
import { useWatch } from "./useWatch";
import { type Pace, USUAL_SET_UP, WatchView } from "./WatchView";
import { Explained, Glossary } from "./words";

function Lab() {
  const [isInLessons, setInLessons] = useState(false);
  const [lesson, setLesson] = useState<LessonChoice>({ source: "essa", settings: [] });
  const [pace, setPace] = useState<Pace>({ speed: 5, isPaused: false });
  const [problem, setProblem] = useState("");
  const watch = useWatch(pace.speed, !(pace.isPaused || isInLessons));
  const { start, watched } = watch;

  useEffect(() => {
    async function openLink() {
      setProblem("");
      try {
        const link = location.hash ? await linkIn(location.hash) : { watch: USUAL_SET_UP };
        setInLessons("lesson" in link);
        if ("lesson" in link) {
          setLesson(link.lesson);
        }
        await start("watch" in link ? link.watch : USUAL_SET_UP);
      } catch (error) {
        setInLessons(false);
        await start(USUAL_SET_UP).then(
          () => setProblem(`${messageOf(error)}\nThe lab shows its usual set-up instead.`),
          (again) => setProblem(messageOf(again)),
        );
      }
    }
    openLink();
    addEventListener("hashchange", openLink);
    return () => removeEventListener("hashchange", openLink);
  }, [start]);

  // A reload, or a bookmark, comes back to the same place.
  const setUp = watched?.setUp;
  useEffect(() => {
    if (isInLessons || (setUp && setUp !== USUAL_SET_UP)) {
      setProblem("");
      const link = isInLessons || !setUp ? { lesson } : { watch: setUp };
      addressOf(link).then((address) => history.replaceState(null, "", address));
    } else if (setUp) {
      history.replaceState(null, "", location.pathname + location.search);
    }
  }, [isInLessons, lesson, setUp]);

  return (
    <>
      <header>
        <h1>cpsim lab</h1>
        <nav class="tabs" aria-label="Views">
          <button type="button" aria-pressed={!isInLessons} onClick={() => setInLessons(false)}>
            Watch
          </button>
          <button type="button" aria-pressed={isInLessons} onClick={() => setInLessons(true)}>
            Lessons
          </button>
        </nav>
        <p class="small">
          <Explained text="The guests here are modelled. CP and VMRM, which share out their memory, are cpsim's real ones." />{" "}
          Press any dotted word for its meaning.
        </p>
      </header>
      <Problem text={problem} />
      {isInLessons && <LessonView choice={lesson} choose={setLesson} />}
      {!isInLessons && watched && (
        <WatchView watch={watch} watched={watched} pace={pace} setPace={setPace} />
      )}
    </>
  );
}

function show(vocabulary: Vocabulary, root: HTMLElement) {
  root.replaceChildren();
  render(
    <Glossary vocabulary={vocabulary}>
      <Lab />
    </Glossary>,
    root,
  );
}

const root = document.getElementById("lab") ?? document.body;
root.textContent = "Loading the cpsim lab, which is about 20 MB …";
watcher.call("vocabulary").then(
  (vocabulary) => show(vocabulary, root),
  (error) => {
    root.textContent = "";
    render(<Problem text={messageOf(error)} />, root);
  },
);

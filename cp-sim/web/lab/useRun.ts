// A measurement or a lesson's runs, with a picture of each system as it goes.
import { useEffect, useRef, useState } from "preact/hooks";
import { measurer, messageOf } from "./engine";
import type { Picture } from "./types";

export function useRun<Outcome>() {
  const [outcome, setOutcome] = useState<Outcome | null>(null);
  const [pictures, setPictures] = useState(new Map<string, Picture>());
  const [problem, setProblem] = useState("");
  const [isBusy, setBusy] = useState(false);
  const isOurs = useRef(false);

  function stop() {
    if (isOurs.current) {
      measurer.stop("Stopped.");
    }
  }
  useEffect(() => {
    measurer.start();
    return stop;
  }, []);

  async function run(call: () => Promise<Outcome>) {
    measurer.onPicture = (picture) =>
      setPictures((old) => new Map(old).set(picture.label, picture));
    isOurs.current = true;
    setOutcome(null);
    setPictures(new Map());
    setProblem("");
    setBusy(true);
    try {
      setOutcome(await call());
    } catch (error) {
      setProblem(messageOf(error));
    }
    isOurs.current = false;
    setBusy(false);
  }

  return { outcome, pictures: [...pictures.values()], problem, isBusy, run, stop };
}

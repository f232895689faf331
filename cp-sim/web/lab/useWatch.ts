// Keeps the watched systems running at the chosen speed.
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { messageOf, watcher } from "./engine";
import type { SetUp } from "./link";
import type { Moment, Point, Started } from "./types";

const FRAME_MS = 100;
/** A browser that cannot keep up, or a tab that was hidden, owes no more than this. */
const LONGEST_FRAME_MS = 500;
const KEPT_POINTS = 240;

export interface Watched {
  /** Differs for each start of the systems. */
  serial: number;
  setUp: SetUp;
  started: Started;
  moment: Moment;
  history: Point[];
}

export function useWatch(speed: number, isRunning: boolean) {
  const [watched, setWatched] = useState<Watched | null>(null);
  const [failure, setFailure] = useState("");
  const [isStarting, setStarting] = useState(false);
  // What was asked of earlier systems is not shown.
  const generation = useRef(0);

  const advance = useCallback(async (seconds: number) => {
    const asked = generation.current;
    try {
      const moment = await watcher.call("advance", seconds);
      if (asked === generation.current) {
        const longer = (history: Point[]) =>
          moment.points.length ? [...history, ...moment.points].slice(-KEPT_POINTS) : history;
        setWatched((old) => old && { ...old, moment, history: longer(old.history) });
      }
    } catch (error) {
      if (asked === generation.current) {
        setFailure(messageOf(error));
      }
    }
  }, []);

  /** If it is refused, this throws, and the earlier systems run on. */
  const start = useCallback(async (setUp: SetUp) => {
    const serial = ++generation.current;
    setStarting(true);
    try {
      const started = await watcher.call("watch", setUp);
      setWatched({ serial, setUp, started, moment: await watcher.call("advance", 0), history: [] });
      setFailure("");
    } finally {
      setStarting(false);
    }
  }, []);

  const goes = isRunning && Boolean(watched) && !failure && !isStarting;
  useEffect(() => {
    let isWanted = goes;
    (async () => {
      for (let last = performance.now() - FRAME_MS; isWanted; ) {
        const now = performance.now();
        const pause = new Promise((resolve) => setTimeout(resolve, FRAME_MS));
        await Promise.all([
          advance((speed * Math.min(now - last, LONGEST_FRAME_MS)) / 1000),
          pause,
        ]);
        last = now;
      }
    })();
    return () => {
      isWanted = false;
    };
  }, [goes, speed, advance]);

  return { watched, failure, isStarting, start, advance };
}

export type Watch = ReturnType<typeof useWatch>;

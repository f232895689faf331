// The page's end of a worker. Nothing that a worker does can freeze the page, which can end it.
import { type Remote, wrap } from "comlink";
import type { Picture, Session } from "./types";
import type { Call } from "./worker";

const TOO_SLOW =
  "This set-up is too much work for a browser, so it was stopped. Choose fewer guests, clients or systems.";

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

interface Running {
  worker: Worker;
  remote: Remote<Call>;
  /** Settles once Python has been loaded, which takes as long as the network needs. */
  ready: Promise<unknown>;
  pending: Set<(error: Error) => void>;
}

export class Engine {
  onPicture: (picture: Picture) => void = () => {};
  private running: Running | null = null;

  /** A call that takes longer than `patienceMs` ends the worker. The next one starts another. */
  constructor(private readonly patienceMs?: number) {}

  start(): Running {
    if (!this.running) {
      const worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
      worker.addEventListener("message", ({ data }) => {
        if (data.picture) {
          this.onPicture(JSON.parse(data.picture));
        }
      });
      worker.addEventListener("error", () =>
        this.stop("The lab could not start in this browser. Reload the page, or try a newer one."),
      );
      const remote = wrap<Call>(worker);
      this.running = { worker, remote, ready: remote("vocabulary", "[]"), pending: new Set() };
    }
    return this.running;
  }

  stop(reason: string): void {
    this.running?.worker.terminate();
    for (const reject of this.running?.pending ?? []) {
      reject(new Error(reason));
    }
    this.running = null;
  }

  call<Name extends keyof Session>(
    name: Name,
    ...values: Parameters<Session[Name]>
  ): Promise<ReturnType<Session[Name]>> {
    const { remote, ready, pending } = this.start();
    return new Promise((resolve, reject) => {
      let timer: number | undefined;
      pending.add(reject);
      ready
        .then(() => {
          timer = this.patienceMs && window.setTimeout(() => this.giveUp(reject), this.patienceMs);
          return remote(name, JSON.stringify(values));
        })
        .then((json) => {
          const answer = JSON.parse(json);
          return "error" in answer ? reject(new Error(answer.error)) : resolve(answer.value);
        })
        .catch((error) => {
          const cause = messageOf(error).trim().split("\n").at(-1);
          this.stop(`The lab has failed (${cause}). Try again, or reload the page.`);
        })
        .finally(() => {
          clearTimeout(timer);
          pending.delete(reject);
        });
    });
  }

  private giveUp(call: (error: Error) => void): void {
    if (this.running?.pending.has(call)) {
      this.stop(TOO_SLOW);
    }
  }
}

/** For the systems that are being watched, and for quick questions. */
export const watcher = new Engine(20_000);
/** For measurements, which take as long as they need and have a button that stops them. */
export const measurer = new Engine();

// What cpsim/lab/session.py takes and gives.
import type { Spec } from "vega";
import type { MapStyle } from "../report/pagemap.js";
import type { LessonChoice, SetUp } from "./link";

export interface Term {
  name: string;
  pattern: string;
  meaning: string;
}

export interface Vocabulary extends MapStyle {
  terms: Term[];
  /** What each stands for. */
  modes: Record<string, string>;
}

export interface Chart {
  name: string;
  title: string;
  spec: Spec;
}

export interface Control {
  key: string;
  group: string;
  label: string;
  help: string;
  choices: string[];
  value: string;
}

export interface Started {
  description: string;
  controls: Control[];
  notes: string[];
  /** Each is named for one of the rates. */
  charts: Chart[];
}

/** All but the response time are for a second. */
export interface Rates {
  throughput: number;
  response_ms: number | null;
  discarded: number;
  xstor_out: number;
  xstor_in: number;
  dasd_out: number;
  dasd_in: number;
  disk_reads: number;
}

export interface Tier {
  size_mib: number;
  used_mib: number;
  /** The minidisk cache's part of what is used. */
  cache_mib: number;
}

export interface Guest {
  userid: string;
  whole_mib: number;
  /** Without its balloon. */
  size_mib: number;
  cells: string | null;
}

export interface Picture {
  label: string;
  method: string;
  time_s: number;
  rates: Rates;
  tiers: { storage: Tier; xstor: Tier; paging: Tier };
  floor_mib: number | null;
  guests: Guest[];
  decisions: string[];
  warnings: string[];
}

export interface Followed {
  system: number;
  userid: string;
  cell: number;
  address: string;
  place: string;
  transitions: { time_s: number; old: string; new: string; meaning: string }[];
}

export interface Point {
  time_s: number;
  rates: Rates[];
}

export interface Moment {
  time_s: number;
  pictures: Picture[];
  /** Those since the last moment. */
  points: Point[];
  followed: Followed | null;
}

export interface Measurement {
  headline: string;
  parts: [heading: string, sentences: string[]][];
  chart: Chart;
  table: string[][];
  notes: string[];
  /** The text of a result.json. */
  result: string;
}

export interface Opening {
  title: string;
  terms: Term[];
  paragraphs: string[];
  question: string;
  choices: Record<string, string>;
  /** The text of its file, if it has one. */
  source: string | null;
}

export interface Finding {
  terms: Term[];
  verdict: string;
  table: string[][];
  chart: Chart | null;
  explanation: string[];
  notes: string[];
}

export interface Session {
  vocabulary(): Vocabulary;
  watch(setUp: SetUp): Started;
  advance(seconds: number): Moment;
  command(text: string): { rc: number; lines: string[] }[];
  follow(system: number, userid: string, cell: number): null;
  steal(): null;
  measure(setUp: SetUp): Measurement;
  lessons(): { name: string; title: string }[];
  open_lesson(choice: LessonChoice): Opening;
  run_lesson(choice: LessonChoice, prediction: string | null): Finding;
}

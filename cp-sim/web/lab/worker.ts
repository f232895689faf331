// Runs cpsim's Python, with VMRM, and an instance of the model for each system.
import { expose } from "comlink";
import { unzipSync } from "fflate";
import { loadPyodide } from "pyodide";
import createPyodideModule from "pyodide/pyodide.asm.mjs";
import start from "./start.py";

/** The exports of cp-sim/model/src/browser.rs. */
interface Model {
  memory: WebAssembly.Memory;
  input(length: number): number;
  call(timeOfDayS: number): number;
  output(): number;
}

const FOLDER = new URL(".", import.meta.url).href;

async function fetched(name: string): Promise<ArrayBuffer> {
  const response = await fetch(FOLDER + name);
  if (!response.ok) {
    throw new Error(`the web host does not give ${name} (status ${response.status})`);
  }
  return response.arrayBuffer();
}

// Pyodide would wait for ever on a web host that gives WebAssembly some other media type.
const instantiateStreaming = WebAssembly.instantiateStreaming;
WebAssembly.instantiateStreaming = async (source, imports) => {
  const headers = { "Content-Type": "application/wasm" };
  return instantiateStreaming(new Response((await source).body, { headers }), imports);
};

function newModel(module: WebAssembly.Module): (line: string) => string {
  const model = new WebAssembly.Instance(module).exports as unknown as Model;
  const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];
  return (line) => {
    const bytes = encoder.encode(line);
    const place = model.input(bytes.length);
    new Uint8Array(model.memory.buffer).set(bytes, place);
    const length = model.call(Date.now() / 1000);
    return decoder.decode(new Uint8Array(model.memory.buffer, model.output(), length));
  };
}

async function openSession(): Promise<(name: string, json: string) => string> {
  const [python, model, packages] = await Promise.all([
    loadPyodide({ indexURL: FOLDER, createPyodideModule }),
    fetched("model.wasm").then((bytes) => WebAssembly.compile(bytes)),
    fetched("packages.zip").then((bytes) => unzipSync(new Uint8Array(bytes))),
  ]);
  for (const [name, contents] of Object.entries(packages)) {
    python.FS.mkdirTree(`/packages/${name}`.replace(/\/[^/]*$/, ""));
    python.FS.writeFile(`/packages/${name}`, contents);
  }
  python.runPython(start);
  const { Session } = python.pyimport("cpsim.lab.session");
  const session = Session(
    () => newModel(model),
    (picture: string) => self.postMessage({ picture }),
  );
  return (name, json) => session.call(name, json);
}

const opened = openSession();

export type Call = typeof call;

async function call(name: string, json: string): Promise<string> {
  return (await opened)(name, json);
}

expose(call);

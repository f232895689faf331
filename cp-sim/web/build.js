// `node build.js PYTHON OUT` makes the lab's static files, but for the model.
// PYTHON is a folder with the packages that run in the browser. cpsim/lab/site.py calls this.
import { copyFile, mkdir, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";
import { loadPyodide } from "pyodide";

const [python, out] = process.argv.slice(2);
const files = `${out}/lab-files`;
await mkdir(files, { recursive: true });
await copyFile("lab/index.html", `${out}/index.html`);
for (const name of ["pyodide.asm.wasm", "pyodide-lock.json"]) {
  await copyFile(`node_modules/pyodide/${name}`, `${files}/${name}`);
}

await build({
  entryPoints: ["lab/main.tsx", "lab/worker.ts"],
  outdir: files,
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  legalComments: "linked",
  loader: { ".py": "text" },
  // Pyodide imports these only under Node.js.
  external: ["node:*", "ws"],
});

const pyodide = await loadPyodide();
pyodide.mountNodeFS("/packages", python);
pyodide.runPython(await readFile("lab/start.py", "utf8"));
pyodide.runPython(await readFile("lab/pack.py", "utf8"));
for (const name of ["python_stdlib.zip", "packages.zip"]) {
  await writeFile(`${files}/${name}`, pyodide.FS.readFile(`/tmp/${name}`));
}

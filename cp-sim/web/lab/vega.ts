// Loaded only once a chart is wanted, so that the first picture does not wait for it.
import { parse, type Spec, View } from "vega";
import { expressionInterpreter } from "vega-interpreter";

/** The interpreter needs no `eval`, which the page's security policy forbids. */
export function viewOf(spec: Spec, container: HTMLElement): View {
  const runtime = parse(spec, undefined, { ast: true });
  return new View(runtime, {
    expr: expressionInterpreter,
    renderer: "svg",
    container,
    hover: false,
  });
}

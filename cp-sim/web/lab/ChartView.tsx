// Shows a chart that cpsim/report/canvas.py has laid out, as it does those of a report.
import { useEffect, useRef, useState } from "preact/hooks";
import type { View } from "vega";
import type { Chart } from "./types";

export type Layer = { x: number; y: number | null }[];

/** `layers` replace the rows of the chart's first layers. */
export function ChartView({ chart, layers }: { chart: Chart; layers?: Layer[] }) {
  const container = useRef<HTMLDivElement>(null);
  const [shown, setShown] = useState<{ chart: Chart; view: View } | null>(null);
  useEffect(() => {
    const made = import("./vega").then(({ viewOf }) => {
      const view = container.current && viewOf(chart.spec, container.current);
      setShown(view && { chart, view });
      return view;
    });
    return () => void made.then((view) => view?.finalize());
  }, [chart]);
  useEffect(() => {
    if (shown?.chart === chart) {
      for (const [number, rows] of (layers ?? []).entries()) {
        shown.view.data(`layer-${number}`, rows);
      }
      shown.view.runAsync();
    }
  }, [shown, chart, layers]);
  return (
    <div class="chart" role="img" aria-label={chart.title}>
      <div ref={container} />
    </div>
  );
}

import { getViewportForBounds, useReactFlow, type Viewport } from "@xyflow/react";
import { useEffectEvent, useLayoutEffect, useRef } from "react";
import { JOB } from "../manifest/graph";
import { NODE } from "./layout";
import type { Graph } from "./useGraph";

export const FIT = { minZoom: 0.08, maxZoom: 1, padding: 0.12 };
const MOST_FITTED = 10;
const ROOM_TO_DRAW = 10 * NODE.height;

const keyOf = ({ x, y, zoom }: Viewport) => `${x} ${y} ${zoom}`;

/** What to show: of a long flow its beginning, or what leads to the selected step. */
function boundsOf({ steps, selected, places }: Graph) {
  const names = [JOB, ...steps.map(({ name }) => name)];
  const end = Math.max(MOST_FITTED, names.indexOf(selected.at(-1) ?? JOB) + 1);
  const points = names.slice(end - MOST_FITTED, end).flatMap((name) => places.get(name) ?? []);
  const [xs, ys] = [points.map(({ x }) => x), points.map(({ y }) => y)];
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  const height = steps.length > 0 ? Math.max(...ys) - y + NODE.height : ROOM_TO_DRAW;
  return { x, y, width: Math.max(...xs) - x + NODE.width, height };
}

/** Keeps the steps in view as panels open and the layout grows, until the user pans or zooms. */
export function useFitting(graph: Graph, panels: string) {
  const view = useReactFlow();
  const canvas = useRef<HTMLDivElement>(null);
  const fitted = useRef<string>(null);
  const fit = useEffectEvent(() => {
    const steered = fitted.current !== null && fitted.current !== keyOf(view.getViewport());
    if (!canvas.current || !view.viewportInitialized || steered) return;
    const { clientWidth, clientHeight } = canvas.current;
    const viewport = getViewportForBounds(
      boundsOf(graph),
      clientWidth,
      clientHeight,
      FIT.minZoom,
      FIT.maxZoom,
      FIT.padding,
    );
    void view.setViewport(viewport);
    fitted.current = keyOf(viewport);
  });
  // biome-ignore lint/correctness/useExhaustiveDependencies: these are the occasions for fitting
  useLayoutEffect(() => fit(), [view.viewportInitialized, panels, graph.laidOut]);
  return canvas;
}

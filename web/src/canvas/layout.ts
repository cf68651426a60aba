import dagre from "@dagrejs/dagre";
import { JOB, splitSource } from "../manifest/graph";
import type { Places, Point } from "../manifest/places";

export const NODE = { width: 248, height: 56 };
const GAP = { x: 40, y: 56 };

/** Each step's name and sources: all that the layout depends on. */
export type Shape = [name: string, sources: string[]][];

function automatic(shape: Shape): Places {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ nodesep: GAP.x, ranksep: GAP.y, align: "UL" });
  for (const name of [JOB, ...shape.map(([step]) => step)]) graph.setNode(`:${name}`, { ...NODE });
  const links = shape.flatMap(([name, sources]) =>
    sources.map((source) => [...splitSource(source), name] as const),
  );
  // Links keep this order from left to right, so the main path runs straight down, then `else`, then `errors`.
  for (const [source, , name] of links.toSorted(([, one], [, other]) => one.localeCompare(other))) {
    if (graph.hasNode(`:${source}`)) graph.setEdge(`:${source}`, `:${name}`, {});
  }
  dagre.layout(graph, { disableOptimalOrderHeuristic: true });
  const origin = graph.node(`:${JOB}`);
  return new Map(
    graph
      .nodes()
      .map((id) => [id.slice(1), { x: graph.node(id).x - origin.x, y: graph.node(id).y - origin.y }]),
  );
}

function freeSpotBelow(above: Point, places: Places): Point {
  const spot = { x: above.x, y: above.y + NODE.height + GAP.y };
  const covers = ({ x, y }: Point) => Math.abs(x - spot.x) < NODE.width && Math.abs(y - spot.y) < NODE.height;
  while ([...places.values()].some(covers)) spot.x += NODE.width + GAP.x;
  return spot;
}

/** Automatic while nothing is pinned. After that, a step with no place goes under its source. */
export function layOut(shape: Shape, pinned: Places): Places {
  if (pinned.size === 0) return automatic(shape);
  const origin = pinned.get(JOB) ?? { x: 0, y: 0 };
  const places = new Map(pinned).set(JOB, origin);
  for (const [name, [source = JOB]] of shape) {
    if (!places.has(name))
      places.set(name, freeSpotBelow(places.get(splitSource(source)[0]) ?? origin, places));
  }
  return places;
}

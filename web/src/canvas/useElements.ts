import { type Edge, MarkerType, type Node, type OnEdgesChange, type OnNodesChange } from "@xyflow/react";
import { useMemo, useState } from "react";
import { JOB, type Step, splitSource } from "../manifest/graph";
import type { Places } from "../manifest/places";
import { NODE } from "./layout";
import { OUT } from "./nodes";
import type { Graph } from "./useGraph";

type Link = Edge<{ source: string }>;

function linksOf(steps: Step[], selected: string[]): Link[] {
  const names = new Set([JOB, ...steps.map(({ name }) => name)]);
  return steps.flatMap(({ name, sources }) =>
    [...new Set(sources)].flatMap((source) => {
      const [step, port] = splitSource(source);
      const id = `${source}>${name}`;
      if (!names.has(step)) return [];
      return {
        id,
        source: step,
        sourceHandle: port || OUT,
        target: name,
        type: "smoothstep",
        className: `port-${port || OUT}`,
        markerEnd: { type: MarkerType.ArrowClosed },
        ariaLabel: `Link from ${source} to ${name}`,
        selected: selected.includes(id),
        data: { source },
      };
    }),
  );
}

function nodesOf({ steps, places, selected }: Graph, old: Node[]): Node[] {
  const measured = new Map(old.map((node) => [node.id, node.measured]));
  return [...new Set([JOB, ...steps.map(({ name }) => name)])].map((id) => ({
    id,
    type: id === JOB ? "job" : "step",
    ariaLabel: id === JOB ? "The trigger" : `Step ${id}`,
    position: places.get(id) ?? { x: 0, y: 0 },
    selected: selected.includes(id),
    measured: measured.get(id),
    data: {},
    ...NODE,
  }));
}

const selectedOf = (elements: (Node | Edge)[]) =>
  elements.flatMap(({ id, selected }) => (selected ? [id] : []));

/** The graph in React Flow's terms. A drag changes only these; the draft hears of it when it ends. */
export function useElements(graph: Graph) {
  const { steps, places, selected } = graph;
  const [nodes, setNodes] = useState(() => nodesOf(graph, []));
  const [drawn, setDrawn] = useState({ places, selected });
  if (drawn.places !== places || drawn.selected !== selected) {
    setDrawn({ places, selected });
    setNodes(nodesOf(graph, nodes));
  }
  const [selectedLinks, selectLinks] = useState<string[]>([]);
  const edges = useMemo(() => linksOf(steps, selectedLinks), [steps, selectedLinks]);

  const onNodesChange: OnNodesChange = (changes) => {
    setNodes((current) => changes.applyTo(current));
    const moved: Places = new Map();
    for (const change of changes) {
      if (change.type === "select")
        graph.select((names) =>
          names.filter((name) => name !== change.id).concat(change.selected ? [change.id] : []),
        );
      if (change.type === "position" && change.position && !change.dragging)
        moved.set(change.id, change.position);
    }
    if (moved.size > 0) graph.move(moved);
  };
  const onEdgesChange: OnEdgesChange<Link> = (changes) =>
    selectLinks((ids) => selectedOf(changes.applyTo(linksOf(steps, ids))));

  return { nodes, edges, onNodesChange, onEdgesChange };
}

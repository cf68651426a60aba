import {
  Background,
  type Connection,
  type Edge,
  Panel,
  ReactFlow,
  SelectionMode,
  useReactFlow,
} from "@xyflow/react";
import { type DragEvent, type KeyboardEvent, type ReactNode, useMemo } from "react";
import type { StepRun } from "../api/types";
import type { Draft } from "../editor/useDraft";
import { describeTrigger } from "../flows/trigger";
import { downstreamOf, joinSource, STEPS } from "../manifest/graph";
import { startsWith, textOf, valueAt } from "../manifest/value";
import { NODE } from "./layout";
import { NODE_TYPES, OUT, SightsContext } from "./nodes";
import { DRAGGED_KIND } from "./Palette";
import { Tools } from "./Tools";
import { useElements } from "./useElements";
import { FIT, useFitting } from "./useFitting";
import type { Graph } from "./useGraph";
import "@xyflow/react/base.css";

const GRID: [number, number] = [8, 8];
const MULTI_SELECT = ["Shift", "Control", "Meta"];

interface Props {
  draft: Draft;
  graph: Graph;
  runs: StepRun[] | undefined;
  /** Changes whenever a panel takes room from the canvas or gives it back. */
  panels: string;
  onOpen: (name: string) => void;
  children: ReactNode;
}

export function Canvas({
  draft: { value, problems, syntaxError },
  graph,
  runs,
  panels,
  onOpen,
  children,
}: Props) {
  const { steps } = graph;
  const elements = useElements(graph);
  const view = useReactFlow();
  const canvas = useFitting(graph, panels);
  const sights = useMemo(
    () => ({
      trigger: describeTrigger(valueAt(value, ["spec", "trigger"])),
      queue: textOf(valueAt(value, ["spec", "queue"])),
      steps: new Map(steps.map((step) => [step.name, step])),
      runs: new Map(runs?.map((run) => [run.name, run])),
      read: new Set(steps.flatMap(({ sources }) => sources)),
      faulty: new Set(
        steps.flatMap(({ index, name }) =>
          problems.some(({ path }) => startsWith(path, [...STEPS, index])) ? [name] : [],
        ),
      ),
    }),
    [value, steps, runs, problems],
  );

  function onDrop({ dataTransfer, clientX, clientY }: DragEvent) {
    const kind = dataTransfer.getData(DRAGGED_KIND);
    const { x, y } = view.screenToFlowPosition({ x: clientX, y: clientY });
    if (kind) graph.drop(kind, { x: x - NODE.width / 2, y: y - NODE.height / 2 });
  }
  function onKeyDown({ key, target, ctrlKey, metaKey }: KeyboardEvent) {
    const name = target instanceof HTMLElement && target.dataset.id;
    if (key === "Enter" && name && !ctrlKey && !metaKey) onOpen(name);
  }
  const onConnect = ({ source, sourceHandle, target }: Connection) =>
    graph.edit((edit) =>
      edit.connect(joinSource(source, sourceHandle === OUT ? "" : (sourceHandle ?? "")), target),
    );
  const makesNoLoop = ({ source, target }: Connection | Edge) => !downstreamOf(target, steps).has(source);

  return (
    <div ref={canvas} className="canvas" inert={Boolean(syntaxError)}>
      <SightsContext value={sights}>
        <ReactFlow
          {...elements}
          aria-label="The flow's graph"
          nodeTypes={NODE_TYPES}
          minZoom={FIT.minZoom}
          maxZoom={1.5}
          snapToGrid
          snapGrid={GRID}
          panOnScroll
          zoomOnDoubleClick={false}
          deleteKeyCode={null}
          selectionMode={SelectionMode.Partial}
          multiSelectionKeyCode={MULTI_SELECT}
          connectionRadius={40}
          defaultMarkerColor={null}
          isValidConnection={makesNoLoop}
          onConnect={onConnect}
          onNodeDoubleClick={(_, { id }) => onOpen(id)}
          onKeyDown={onKeyDown}
          onDragOver={(event) => event.preventDefault()}
          onDrop={onDrop}
        >
          <Background gap={16} size={1.2} />
          <Tools graph={graph} links={elements.edges} />
          {steps.length === 0 && (
            <Panel position="bottom-center" className="floating invitation">
              Drag a step in from the left, or click one to add it.
            </Panel>
          )}
          {children}
        </ReactFlow>
      </SightsContext>
    </div>
  );
}

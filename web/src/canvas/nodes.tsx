import { Handle, type NodeProps, Position } from "@xyflow/react";
import { CircleAlert, Zap } from "lucide-react";
import { createContext, memo, use } from "react";
import type { StepRun } from "../api/types";
import { labelOf } from "../forms/schema";
import { joinSource, portsOf, type Step } from "../manifest/graph";
import { toneOf } from "../ui/Badge";
import { digits } from "../ui/format";
import { gistOf, KindIcon } from "./kinds";

export const OUT = "out";

/** What the nodes show. It travels beside them, so that their own list changes only when they move. */
interface Sights {
  trigger: string;
  queue: string;
  steps: Map<string, Step>;
  runs: Map<string, StepRun>;
  faulty: Set<string>;
  /** The sources that some step reads. */
  read: Set<string>;
}

export const SightsContext = createContext<Sights | null>(null);

function Counts({ run }: { run: StepRun }) {
  return (
    <span className={`counts ${run.errors > 0 && run.state === "Done" ? "warn" : toneOf(run.state)}`}>
      <strong>{run.state}</strong> {digits(run.in)} in · {digits(run.out)} out
      {run.errors > 0 && ` · ${digits(run.errors)} bad`}
    </span>
  );
}

function StepNode({ id }: NodeProps) {
  const sights = use(SightsContext);
  const step = sights?.steps.get(id);
  if (!sights || !step) return null;
  const run = sights.runs.get(id);
  const faulty = sights.faulty.has(id);
  const gist = gistOf(step);
  return (
    <div className={`node ${step.role}`} data-state={faulty ? "Faulty" : run?.state}>
      <Handle type="target" position={Position.Top} />
      <KindIcon {...step} />
      <div className="node-text">
        <strong>{id}</strong>
        <span title={gist}>
          {labelOf(step.kind)}
          {gist && ` · ${gist}`}
        </span>
      </div>
      {faulty && <CircleAlert className="alarming" role="img" aria-label="Has a problem" />}
      {run && <Counts run={run} />}
      {portsOf(step).map((port) => (
        <Handle
          key={port}
          id={port || OUT}
          type="source"
          position={Position.Bottom}
          className={`port-${port || OUT} ${port && !sights.read.has(joinSource(id, port)) ? "unused" : ""}`}
        >
          {port && <span>{port}</span>}
        </Handle>
      ))}
    </div>
  );
}

function JobNode() {
  const sights = use(SightsContext);
  return (
    <div className="node job">
      <span className="kind-icon job">
        <Zap />
      </span>
      <div className="node-text">
        <strong>{sights?.trigger}</strong>
        <span>{sights?.queue ? `A job in ${sights.queue}` : "Choose a queue in Settings"}</span>
      </div>
      <Handle id={OUT} type="source" position={Position.Bottom} />
    </div>
  );
}

export const NODE_TYPES = { step: memo(StepNode), job: memo(JobNode) };

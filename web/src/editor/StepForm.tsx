import { ArrowLeftRight, X } from "lucide-react";
import type { Graph } from "../canvas/useGraph";
import { Fields } from "../forms/Field";
import { useField } from "../forms/form";
import { NameInput } from "../forms/NameInput";
import { schemaAt, summaryOf } from "../forms/schema";
import { useSchema } from "../forms/useSchema";
import { downstreamOf, JOB, joinSource, portsOf, STEPS, type Step } from "../manifest/graph";
import { IconButton } from "../ui/Button";
import { Labelled, Remarks } from "../ui/Labelled";

/** The step's links as a list, for those who would rather not drag. */
function Sources({ step, graph }: { step: Step; graph: Graph }) {
  const { name, sources, kind } = step;
  const { error } = useField([...STEPS, step.index, "from"]);
  const looping = downstreamOf(name, graph.steps);
  const ports = graph.steps.flatMap((other) =>
    looping.has(other.name) ? [] : portsOf(other).map((port) => joinSource(other.name, port)),
  );
  const offered = [JOB, ...ports].filter((source) => !sources.includes(source));
  return (
    <Labelled
      label="Takes messages from"
      hint={kind === "join" ? "The left side first, then the right." : undefined}
      error={error}
    >
      {(control) => (
        <div className="row chips">
          {[...new Set(sources)].map((source) => (
            <span key={source} className="chip">
              {source}
              <IconButton
                icon={X}
                label={`Disconnect ${source}`}
                onClick={() => graph.edit((edit) => edit.disconnect(source, name))}
              />
            </span>
          ))}
          {kind === "join" && (
            <IconButton
              icon={ArrowLeftRight}
              label="Swap the sides"
              onClick={() => graph.edit((edit) => edit.setSources(name, sources.toReversed()))}
            />
          )}
          <select
            {...control}
            value=""
            onChange={({ target }) => graph.edit((edit) => edit.connect(target.value, name))}
          >
            <option value="">Connect…</option>
            {offered.map((source) => (
              <option key={source}>{source}</option>
            ))}
          </select>
        </div>
      )}
    </Labelled>
  );
}

export function StepForm({
  step,
  graph,
  onRenamed,
}: {
  step: Step;
  graph: Graph;
  onRenamed: (name: string) => void;
}) {
  const path = [...STEPS, step.index];
  const root = useSchema("flows");
  const schema = schemaAt(root, [...path, step.kind]);
  const pattern = new RegExp(schemaAt(root, [...path, "name"]).pattern ?? "");

  function objection(name: string) {
    if (name === JOB || graph.steps.some((other) => other.name === name)) return "This name is taken.";
    return pattern.test(name) ? undefined : "Use letters, digits, “-” and “_”.";
  }
  function rename(name: string) {
    graph.edit((edit) => edit.rename(step, name));
    onRenamed(name);
  }
  return (
    <>
      <Remarks hint={summaryOf(schema)} error={useField(path).ownError} />
      <Labelled label="Name" error={useField([...path, "name"]).error}>
        {(control) => <NameInput {...control} name={step.name} objection={objection} onRename={rename} />}
      </Labelled>
      <Sources step={step} graph={graph} />
      <hr />
      <Fields schema={schema} path={[...path, step.kind]} />
    </>
  );
}

import { FlaskConical, RotateCw, Square, X } from "lucide-react";
import { useOnCluster } from "../api/resources";
import type { RunRecord } from "../api/types";
import type { Graph } from "../canvas/useGraph";
import { Check } from "../forms/scalars";
import { hasOutput, StepOutput } from "../journal/StepOutput";
import { Badge, toneOf } from "../ui/Badge";
import { Button, IconButton } from "../ui/Button";
import { digits, elapsed } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Empty, Loading } from "../ui/states";
import { type InputProps, RunInput } from "./RunInput";
import type { Test } from "./useTest";

const WHERE = {
  file: "It runs on this computer, with its files and the Secrets in the manifest file.",
  draft:
    "The draft runs on this computer, with the Secrets that you may read. The pods' volumes, image and network are not here.",
  pod: "The flow runs as last saved, with its pod's Secrets, volumes, image and network.",
};

function Results({ record: { steps, error }, graph }: { record: RunRecord; graph: Graph }) {
  const shown =
    steps.find(({ name }) => graph.selected.includes(name)) ??
    steps.find(({ state }) => state === "Failed") ??
    steps.at(-1);
  return (
    <>
      <ul className="test-steps" aria-label="Tested steps">
        {steps.map(({ name, state, out, errors }) => (
          <li key={name}>
            <button type="button" aria-pressed={name === shown?.name} onClick={() => graph.select([name])}>
              <span className={`legend ${errors > 0 ? "bad" : toneOf(state)}`}>{name}</span>
              <span className="faint">{digits(out)}</span>
            </button>
          </li>
        ))}
      </ul>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, which the keyboard must be able to do */}
      <section className="test-output stack" aria-label="Output" tabIndex={0}>
        {error && <Notice tone="bad">{error}</Notice>}
        {shown && hasOutput(shown) ? (
          <StepOutput step={shown} />
        ) : (
          <p className="faint">No message left this step.</p>
        )}
      </section>
    </>
  );
}

function Outcome({ test, graph }: { test: Test; graph: Graph }) {
  if (test.record) return <Results record={test.record} graph={graph} />;
  return (
    <div className="test-output">
      {test.pending && <Loading text="Running…" />}
      {test.error && <Notice tone="bad">{test.error.message}</Notice>}
      {!test.pending && !test.error && (
        <Empty icon={FlaskConical} title="Run the test to see each step's messages" />
      )}
    </div>
  );
}

export function TestPanel({ test, graph, ...input }: { test: Test; graph: Graph } & InputProps) {
  const { record, setInPod } = test;
  const where = useOnCluster() ? (test.inPod ? "pod" : "draft") : "file";
  return (
    <section className="test" aria-label="Test" data-own-undo>
      <header>
        <h2>Test</h2>
        <span className="row tally" role="status">
          {record && <Badge state={record.outcome} />}
          {record && elapsed(record.startedAt, record.finishedAt)}
        </span>
        <Check label="Dry run" checked={test.dryRun} onChange={test.setDryRun} />
        {setInPod && <Check label="In a worker pod" checked={test.inPod} onChange={setInPod} />}
        <Button icon={test.pending ? Square : RotateCw} onClick={test.pending ? test.stop : test.run}>
          {test.pending ? "Stop" : "Run"}
        </Button>
        <IconButton icon={X} label="Close the test" onClick={test.close} />
      </header>
      <div className="test-input stack">
        <RunInput {...input} />
        <p className="hint">
          {WHERE[where]}{" "}
          {test.dryRun ? "Outputs are shown, not sent." : "Outputs are sent, but nothing is published."}
        </p>
      </div>
      <Outcome test={test} graph={graph} />
    </section>
  );
}

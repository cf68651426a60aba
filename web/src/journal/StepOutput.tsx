import type { ReactNode } from "react";
import type { StepRun } from "../api/types";
import { digits } from "../ui/format";
import { Json } from "../ui/Json";

function Lines({ title, total, lines }: { title: string; total?: number; lines: ReactNode[] | undefined }) {
  if (!lines?.length) return null;
  return (
    <section className="lines">
      <h3>
        {title}{" "}
        {total !== undefined && total > lines.length && `(the first ${lines.length} of ${digits(total)})`}
      </h3>
      <ol aria-label={title}>
        {lines.map((line, index) => (
          // biome-ignore lint/suspicious/noArrayIndexKey: a line has no identity but its place
          <li key={index}>{line}</li>
        ))}
      </ol>
    </section>
  );
}

const message = (value: unknown) => <Json compact value={value} />;
const logLine = (text: string) => <pre>{text}</pre>;
const badMessage = (bad: NonNullable<StepRun["badMessages"]>[number]) => (
  <>
    <p className="error">
      {bad.error} <span className="faint">{[bad.file, bad.line].filter(Boolean).join(", line ")}</span>
    </p>
    {message(bad.message)}
  </>
);

export const hasOutput = ({ messages, badMessages, logs, shown, note }: StepRun) =>
  [messages, badMessages, logs, shown, note].some((lines) => lines?.length);

/** What a run kept of one step. */
export function StepOutput({ step }: { step: StepRun }) {
  return (
    <div className="stack">
      <Lines title="Bad messages" total={step.errors} lines={step.badMessages?.map(badMessage)} />
      <Lines title="Log lines" lines={step.logs?.map(logLine)} />
      <Lines title="Shown, not sent" lines={step.shown?.map(message)} />
      <Lines title="Messages out" total={step.out} lines={step.messages?.map(message)} />
      {step.note && <p className="hint">{step.note}</p>}
    </div>
  );
}

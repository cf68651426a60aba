import { ScrollText } from "lucide-react";
import { usePages } from "../api/gateway";
import type { RunRecord, StepRun } from "../api/types";
import { useLinks } from "../shell/links";
import { FlowLink, QueueLink } from "../shell/ResourceLinks";
import { Badge } from "../ui/Badge";
import { useParam } from "../ui/filters";
import { Count, elapsed, fullTime } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Card, Facts, Page } from "../ui/Page";
import { Empty } from "../ui/states";
import { type Column, Paged, Table } from "../ui/Table";
import { keyOfAttempt } from "./Journal";
import { hasOutput, StepOutput } from "./StepOutput";

const NO_ATTEMPT = (
  <Empty icon={ScrollText} title="No attempt is recorded">
    An attempt shows here as soon as it ends, and stays for as long as its queue's “journal.keep” says.
  </Empty>
);

const COLUMNS: Column<StepRun>[] = [
  { title: "Step", cell: ({ name }) => <span className="name">{name}</span> },
  { title: "State", cell: ({ state }) => <Badge state={state} /> },
  { title: "In", look: "number", cell: (step) => <Count of={step.in} /> },
  { title: "Out", look: "number", cell: ({ out }) => <Count of={out} /> },
  { title: "Errors", look: "number", cell: ({ errors }) => <Count of={errors} bad /> },
];

function Attempt({ record }: { record: RunRecord }) {
  const { queuedAt, startedAt, finishedAt, steps } = record;
  return (
    <Card title={`Attempt ${record.attempt}`} aside={<Badge state={record.outcome} />}>
      {record.error && <Notice tone="bad">{record.error}</Notice>}
      <Facts
        of={{
          Flow: <FlowLink name={record.flow} />,
          Queue: <QueueLink name={record.queue} />,
          Queued: fullTime(queuedAt),
          Started: fullTime(startedAt),
          Took: elapsed(startedAt, finishedAt),
        }}
      />
      {steps.length > 0 && (
        <Table
          label={`Steps of attempt ${record.attempt}`}
          columns={COLUMNS}
          rows={steps}
          keyOf={({ name }) => name}
          detail={(step) => hasOutput(step) && <StepOutput step={step} />}
        />
      )}
    </Card>
  );
}

export function RunPage() {
  const [[queue], [job]] = [useParam("queue"), useParam("job")];
  const attempts = usePages<RunRecord>("/journal", "records", { queue, job });
  const newest = attempts.data?.[0];
  return (
    <Page
      title={`Job ${job}`}
      parent={{ title: "Journal", to: useLinks().list("journal") }}
      badges={newest && <Badge state={newest.outcome} />}
    >
      <Paged pages={attempts} empty={NO_ATTEMPT}>
        {(records) => records.map((record) => <Attempt key={keyOfAttempt(record)} record={record} />)}
      </Paged>
    </Page>
  );
}

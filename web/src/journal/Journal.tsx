import { ScrollText } from "lucide-react";
import { usePages } from "../api/gateway";
import { useNames } from "../api/resources";
import type { RunRecord } from "../api/types";
import { FlowLink, QueueLink, RunLink } from "../shell/ResourceLinks";
import { Badge } from "../ui/Badge";
import { Filter, useParam } from "../ui/filters";
import { elapsed, fullTime } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty } from "../ui/states";
import { type Column, Paged, Table } from "../ui/Table";
import { Period } from "./Period";

const OUTCOMES = ["Completed", "Failed", "Refused", "Cancelled"];

const COLUMNS: Column<RunRecord>[] = [
  {
    title: "Job",
    cell: ({ queue, job }) => (
      <span className="short">
        <RunLink queue={queue} job={job} />
      </span>
    ),
  },
  { title: "Outcome", cell: ({ outcome }) => <Badge state={outcome} /> },
  { title: "Flow", cell: ({ flow }) => <FlowLink name={flow} /> },
  { title: "Queue", cell: ({ queue }) => <QueueLink name={queue} /> },
  { title: "Attempt", look: "number", cell: ({ attempt }) => attempt },
  { title: "Took", look: "number", cell: ({ startedAt, finishedAt }) => elapsed(startedAt, finishedAt) },
  { title: "Finished", cell: ({ finishedAt }) => fullTime(finishedAt) },
  { title: "Error", look: "fill", cell: ({ error }) => <span title={error ?? undefined}>{error}</span> },
];

const NO_RUNS = (
  <Empty icon={ScrollText} title="No runs to show">
    Every attempt is recorded here. Start a flow, add a message to a queue, or widen the filters.
  </Empty>
);

export const keyOfAttempt = ({ queue, job, attempt, finishedAt }: RunRecord) =>
  `${queue} ${job} ${attempt} ${finishedAt}`;

export function Journal() {
  const [[queue], [flow], [outcome]] = [useParam("queue"), useParam("flow"), useParam("outcome")];
  const [[since], [until]] = [useParam("since"), useParam("until")];
  const pages = usePages<RunRecord>("/journal", "records", { queue, flow, outcome, since, until });
  return (
    <Page title="Journal">
      <Card>
        <div className="toolbar">
          <Filter param="queue" options={useNames("queues")} />
          <Filter param="flow" options={useNames("flows")} />
          <Filter param="outcome" options={OUTCOMES} />
          <Period />
        </div>
        <Paged pages={pages} empty={NO_RUNS}>
          {(records) => <Table label="Attempts" columns={COLUMNS} rows={records} keyOf={keyOfAttempt} />}
        </Paged>
      </Card>
    </Page>
  );
}

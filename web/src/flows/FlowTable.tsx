import { Download, Trash2 } from "lucide-react";
import { Link } from "wouter";
import { useManifests, useOnCluster } from "../api/resources";
import type { Flow, Queue } from "../api/types";
import { useLinks } from "../shell/links";
import { FlowLink, QueueLink } from "../shell/ResourceLinks";
import { Manager, Phase, useResourceActions } from "../shell/resource";
import { Blank, toneOf } from "../ui/Badge";
import { IconButton } from "../ui/Button";
import { download } from "../ui/download";
import { Time } from "../ui/format";
import { type Column, LongTable } from "../ui/Table";
import { useAct } from "../ui/toasts";
import { describeTrigger } from "./trigger";

export function useExport() {
  const { load } = useManifests("flows");
  const act = useAct();
  return (flows: Flow[], file: string) =>
    act(async () => {
      const manifests = await Promise.all(flows.map(({ name }) => load(name)));
      download(file, manifests.map(({ text }) => text).join("---\n"));
      return undefined;
    });
}

function Active({ flow }: { flow: Flow }) {
  const actions = useResourceActions("flows");
  const active = flow.spec.active ?? true;
  const verb = active ? "Deactivate" : "Activate";
  return (
    <input
      type="checkbox"
      className="switch"
      aria-label={`${flow.name} is active`}
      checked={active}
      onChange={() => actions.set(flow, "active", !active, verb, `${verb}d`)}
    />
  );
}

function Controls({ flow }: { flow: Flow }) {
  const actions = useResourceActions("flows");
  const exportFlows = useExport();
  const consequence = useOnCluster()
    ? "Its triggers stop. Its waiting jobs stay in the queue, for a flow of the same name."
    : "It is removed from the file.";
  return (
    <>
      <IconButton
        icon={Download}
        label={`Export ${flow.name}`}
        onClick={() => exportFlows([flow], `${flow.name}.yaml`)}
      />
      <IconButton
        icon={Trash2}
        label={`Delete ${flow.name}`}
        onClick={() => actions.remove(flow, consequence)}
      />
    </>
  );
}

function LastRun({ flow: { spec, status } }: { flow: Flow }) {
  const links = useLinks();
  if (!status.lastRun) return <Blank />;
  const { job, outcome, finishedAt } = status.lastRun;
  return (
    <Link className={`legend ${toneOf(outcome)}`} to={links.run(spec.queue ?? "", job)}>
      {outcome} <Time at={finishedAt} />
    </Link>
  );
}

const STATUS: Column<Flow>[] = [
  { title: "Phase", cell: (flow) => <Phase of={flow} /> },
  { title: "Last run", cell: (flow) => <LastRun flow={flow} /> },
  { title: "Next run", cell: ({ status }) => <Time at={status.nextRunAt} /> },
];

/** On the page of a `queue`, it marks the consumer and leaves the queue's name out. */
export function FlowTable({ flows, queue }: { flows: Flow[]; queue?: Queue }) {
  const columns: Column<Flow>[] = [
    {
      title: "Name",
      cell: (flow) => (
        <span className="name">
          <FlowLink name={flow.name} /> <Manager of={flow} />
          {flow.name === queue?.status.consumer && <span className="tag">consumer</span>}
        </span>
      ),
    },
    ...(queue ? [] : [{ title: "Queue", cell: ({ spec }: Flow) => <QueueLink name={spec.queue} /> }]),
    { title: "Trigger", cell: ({ spec }) => describeTrigger(spec.trigger) },
    ...(useOnCluster() ? STATUS : []),
    { title: "Active", cell: (flow) => <Active flow={flow} /> },
    { title: "Actions", look: "controls", cell: (flow) => <Controls flow={flow} /> },
  ];
  return <LongTable label="Flows" columns={columns} rows={flows} keyOf={({ name }) => name} />;
}

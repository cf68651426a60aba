import { Layers, Pencil, Plus, SearchX, Trash2 } from "lucide-react";
import { useLocation } from "wouter";
import { useOnCluster, useQueues } from "../api/resources";
import type { Queue } from "../api/types";
import { useLinks } from "../shell/links";
import { QueueLink } from "../shell/ResourceLinks";
import { Manager, Phase } from "../shell/resource";
import { Blank } from "../ui/Badge";
import { IconButton, LinkButton } from "../ui/Button";
import { Filter, matches, SearchBox, useParam } from "../ui/filters";
import { Count, capitalized, counted, Time } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, LongTable } from "../ui/Table";
import { useQueueActions } from "./actions";

function Controls({ queue }: { queue: Queue }) {
  const { pausing, togglePause, remove } = useQueueActions(queue);
  const [, navigate] = useLocation();
  const editor = useLinks().editQueue(queue.name);
  return (
    <>
      <IconButton icon={pausing.icon} label={`${pausing.verb} ${queue.name}`} onClick={togglePause} />
      <IconButton icon={Pencil} label={`Edit ${queue.name}`} onClick={() => navigate(editor)} />
      <IconButton icon={Trash2} label={`Delete ${queue.name}`} onClick={() => remove()} />
    </>
  );
}

const NAME: Column<Queue> = {
  title: "Name",
  cell: (queue) => (
    <span className="name">
      <QueueLink name={queue.name} /> <Manager of={queue} />
    </span>
  ),
};
const GROUP: Column<Queue> = { title: "Group", cell: ({ spec }) => spec.group ?? <Blank /> };
const CONTROLS: Column<Queue> = {
  title: "Actions",
  look: "controls",
  cell: (queue) => <Controls queue={queue} />,
};

const ON_A_CLUSTER: Column<Queue>[] = [
  NAME,
  { title: "Phase", cell: (queue) => <Phase of={queue} /> },
  GROUP,
  ...(["waiting", "running", "delayed", "dead"] as const).map<Column<Queue>>((state) => ({
    title: capitalized(state),
    look: "number",
    cell: ({ status }) => <Count of={status.jobs?.[state]} bad={state === "dead"} />,
  })),
  { title: "Created", cell: ({ createdAt }) => <Time at={createdAt} /> },
  { title: "Updated", cell: ({ status }) => <Time at={status.updatedAt} /> },
  CONTROLS,
];

function Queues({ queues }: { queues: Queue[] }) {
  const [search, setSearch] = useParam("search");
  const [group] = useParam("group");
  const columns = useOnCluster() ? ON_A_CLUSTER : [NAME, GROUP, CONTROLS];
  const shown = queues.filter(({ name, spec }) => matches(name, search) && (!group || spec.group === group));
  return (
    <>
      <div className="toolbar">
        <SearchBox label="Search queues" value={search} onChange={(event) => setSearch(event.target.value)} />
        <Filter param="group" options={queues.map(({ spec }) => spec.group)} />
        <span className="tally">{counted(shown.length, "queue")}</span>
      </div>
      {shown.length > 0 ? (
        <LongTable label="Queues" columns={columns} rows={shown} keyOf={({ name }) => name} />
      ) : (
        <Empty icon={SearchX} title="No queue matches">
          Change the search or the group.
        </Empty>
      )}
    </>
  );
}

export function QueueList() {
  const create = (
    <LinkButton icon={Plus} tone="primary" to={useLinks().create("queues")}>
      New queue
    </LinkButton>
  );
  return (
    <Page title="Queues" actions={create}>
      <Card>
        <Loaded query={useQueues()}>
          {(queues) =>
            queues.length > 0 ? (
              <Queues queues={queues} />
            ) : (
              <Empty icon={Layers} title="No queues here yet" action={create}>
                A queue holds jobs and has the workers that run them. Create one, then draw a flow for it.
              </Empty>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}

import { Pencil, Plus, ScrollText, SearchX, Trash2, Workflow } from "lucide-react";
import { useState } from "react";
import { useLocation, useParams } from "wouter";
import { useFlows, useQueues } from "../api/resources";
import type { Queue } from "../api/types";
import { FlowTable } from "../flows/FlowTable";
import { useLinks } from "../shell/links";
import { FlowLink } from "../shell/ResourceLinks";
import { Manager, Phase } from "../shell/resource";
import { Blank } from "../ui/Badge";
import { Button, IconButton, LinkButton } from "../ui/Button";
import { Count, Time } from "../ui/format";
import { Notice } from "../ui/Notice";
import { Card, Facts, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { AddMessage } from "./AddMessage";
import { useQueueActions } from "./actions";
import { Charts, useFacts } from "./Charts";
import { Jobs } from "./Jobs";

function TiedFlows({ queue }: { queue: Queue }) {
  const create = (
    <LinkButton icon={Plus} tone="quiet" to={useLinks().create("flows", { queue: queue.name })}>
      New flow
    </LinkButton>
  );
  return (
    <Card title="Flows" aside={create}>
      <Loaded query={useFlows()}>
        {(flows) => {
          const tied = flows.filter(({ spec }) => spec.queue === queue.name);
          return tied.length > 0 ? (
            <FlowTable flows={tied} queue={queue} />
          ) : (
            <Empty icon={Workflow} title="No flow uses this queue">
              Its messages wait until a flow with the trigger “consume” takes them.
            </Empty>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Overview({ queue }: { queue: Queue }) {
  const { name, spec, status } = queue;
  const links = useLinks();
  const [, navigate] = useLocation();
  const { pausing, togglePause, remove } = useQueueActions(queue);
  const [adding, setAdding] = useState(false);
  const { facts, samples } = useFacts(name);
  const jobs = facts?.jobs ?? status.jobs;
  return (
    <Page
      title={name}
      parent={{ title: "Queues", to: links.list("queues") }}
      badges={
        <>
          <Phase of={queue} />
          <Manager of={queue} />
        </>
      }
      actions={
        <>
          <IconButton
            icon={Trash2}
            label="Delete queue"
            onClick={() => remove(() => navigate(links.list("queues")))}
          />
          <LinkButton icon={ScrollText} to={links.list("journal", { queue: name })}>
            Journal
          </LinkButton>
          <LinkButton icon={Pencil} to={links.editQueue(name)}>
            Edit
          </LinkButton>
          <Button icon={pausing.icon} onClick={togglePause}>
            {pausing.verb}
          </Button>
          <Button icon={Plus} tone="primary" onClick={() => setAdding(true)}>
            Add message
          </Button>
        </>
      }
    >
      {queue.stalled && <Notice tone="bad">{queue.stalled}</Notice>}
      <Card>
        <Facts
          large
          of={{
            Consumer: <FlowLink name={status.consumer} />,
            Group: spec.group ?? <Blank />,
            "Busy workers": `${jobs?.running ?? 0} of ${spec.workers ?? 1}`,
            "Oldest waiting": <Time at={facts?.oldestWaitingAt} />,
            Completed: <Count of={facts?.runs.completed} />,
            Failed: <Count of={facts?.runs.failed} bad />,
          }}
        />
      </Card>
      <Charts samples={samples} />
      <TiedFlows queue={queue} />
      <Jobs queue={name} counts={jobs} />
      {adding && <AddMessage queue={name} onClose={() => setAdding(false)} />}
    </Page>
  );
}

export function QueuePage() {
  const { name } = useParams<{ name: string }>();
  const back = <LinkButton to={useLinks().list("queues")}>See all queues</LinkButton>;
  return (
    <Loaded query={useQueues(name)}>
      {([queue]) =>
        queue ? (
          <Overview queue={queue} />
        ) : (
          <Empty icon={SearchX} title={`No queue is named ${name}`} action={back} />
        )
      }
    </Loaded>
  );
}

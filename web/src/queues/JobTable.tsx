import { Ban, ChevronDown, ChevronRight, RotateCcw } from "lucide-react";
import { useState } from "react";
import type { Job } from "../api/types";
import { FlowLink, RunLink } from "../shell/ResourceLinks";
import { Blank } from "../ui/Badge";
import { IconButton } from "../ui/Button";
import { fullTime, preview, Time } from "../ui/format";
import { Json } from "../ui/Json";
import { Notice } from "../ui/Notice";
import { Facts } from "../ui/Page";
import { type Column, Table } from "../ui/Table";
import { useJobActions } from "./jobActions";

function Detail({ queue, job }: { queue: string; job: Job }) {
  return (
    <div className="stack">
      {job.error && <Notice tone="bad">{job.error}</Notice>}
      <Facts
        of={{
          Runs: <RunLink queue={queue} job={job.id} />,
          Ref: <code>{job.ref}</code>,
          Flow: <FlowLink name={job.flow} />,
          Attempt: job.attempt,
          Queued: fullTime(job.queuedAt),
          Due: job.dueAt ? fullTime(job.dueAt) : <Blank />,
        }}
      />
      <Json value={job.message} />
    </div>
  );
}

export function JobTable({ queue, state, jobs }: { queue: string; state: string; jobs: Job[] }) {
  const [open, setOpen] = useState<string>();
  const actions = useJobActions(queue);
  const failed = state === "dead" || state === "blocked";
  const columns: Column<Job>[] = [
    {
      title: "Job",
      cell: ({ id, ref }) => (
        <button
          type="button"
          className="disclosure code"
          aria-expanded={ref === open}
          onClick={() => setOpen(ref === open ? undefined : ref)}
        >
          {ref === open ? <ChevronDown /> : <ChevronRight />}
          <span className="short">{id}</span>
        </button>
      ),
    },
    { title: "Message", look: "fill", cell: ({ message }) => <code>{preview(message)}</code> },
    { title: "Key", cell: ({ key }) => (key ? <span className="short">{key}</span> : <Blank />) },
    {
      title: failed ? "Error" : "Why it waits",
      cell: (job) => {
        const text = failed ? job.error : job.reason;
        return text ? (
          <span className="short wide" title={text}>
            {text}
          </span>
        ) : (
          <Blank />
        );
      },
    },
    state === "delayed"
      ? { title: "Due", cell: ({ dueAt }) => <Time at={dueAt} /> }
      : { title: "Queued", cell: ({ queuedAt }) => <Time at={queuedAt} /> },
    {
      title: "Actions",
      look: "controls",
      cell: (job) => (
        <>
          {failed && (
            <IconButton
              icon={RotateCcw}
              label={`Redrive ${job.id}`}
              onClick={() => actions.redriveOne(job)}
            />
          )}
          <IconButton icon={Ban} label={`Cancel ${job.id}`} onClick={() => actions.cancel(job)} />
        </>
      ),
    },
  ];
  return (
    <Table
      label="Jobs"
      columns={columns}
      rows={jobs}
      keyOf={({ ref }) => ref}
      detail={(job) => job.ref === open && <Detail queue={queue} job={job} />}
    />
  );
}

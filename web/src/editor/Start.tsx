/** Queueing a run of the saved flow, and watching it. */

import { useMutation, useQuery } from "@tanstack/react-query";
import { Panel } from "@xyflow/react";
import { X } from "lucide-react";
import { useState } from "react";
import { useGateway } from "../api/gateway";
import { url } from "../api/http";
import { LIVE, useFlows } from "../api/resources";
import type { RunRecord, StepRun, Stored } from "../api/types";
import { RunLink } from "../shell/ResourceLinks";
import { Phase } from "../shell/resource";
import { Badge } from "../ui/Badge";
import { Button, IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Notice } from "../ui/Notice";
import { bodyOf, type InputProps, RunInput } from "./RunInput";

const WATCH_MS = 400;

/** The steps of the flow's newest run; or, once a job is followed to its end, of that job's. */
export function useLiveRun(flow: string | undefined) {
  const gateway = useGateway();
  const [job, follow] = useState<string>();
  const path = url`/flows/${flow ?? ""}`;
  const { data: result } = useQuery({
    queryKey: ["result", path, job],
    queryFn: ({ signal }) =>
      gateway<{ record: RunRecord | null }>("GET", `${path}/result`, {
        query: { job, wait: "5s", since: "1h" },
        signal,
      }),
    enabled: job !== undefined,
    refetchInterval: ({ state }) => !state.data?.record && WATCH_MS,
  });
  const record = result?.record;
  const { data: progress } = useQuery({
    queryKey: ["progress", path],
    queryFn: ({ signal }) =>
      gateway<{ running: boolean; job: string | null; steps: StepRun[] }>("GET", `${path}/progress`, {
        signal,
      }),
    enabled: flow !== undefined,
    refetchInterval: ({ state }) => (state.data?.running || (job && !record) ? WATCH_MS : LIVE),
    gcTime: 0,
  });
  const queued = job !== undefined && progress?.job !== job;
  return {
    job,
    follow,
    record,
    state: record?.outcome ?? (queued ? "Queued" : "Running"),
    steps: record?.steps ?? (queued ? undefined : progress?.steps),
  };
}

export function RunBar({
  live: { job = "", state, record, follow },
}: {
  live: ReturnType<typeof useLiveRun>;
}) {
  return (
    <Panel position="top-right" className="floating run-bar" role="status" aria-label="Run">
      <Badge state={state} />
      <RunLink queue={record?.queue} job={job} />
      <IconButton icon={X} label="Stop watching" onClick={() => follow(undefined)} />
    </Panel>
  );
}

export function LivePhase({ name }: { name: string }) {
  const flow = useFlows(name).data?.[0];
  if (!flow) return null;
  return (
    <>
      <Phase of={flow} />
      {flow.stalled && <span className="error short wide">{flow.stalled}</span>}
    </>
  );
}

interface Props extends InputProps {
  flow: string;
  onStarted: (job: string | undefined) => void;
  onClose: () => void;
}

export function StartDialog({ flow, onStarted, onClose, ...typed }: Props) {
  const gateway = useGateway();
  const starting = useMutation({
    mutationFn: () => gateway<Stored>("POST", url`/flows/${flow}/runs`, { body: bodyOf(typed.input) }),
    onSuccess({ jobs }) {
      onStarted(jobs[0]?.id);
      onClose();
    },
  });
  return (
    <Dialog
      title={`Start ${flow}`}
      onClose={onClose}
      onSubmit={starting.mutate}
      actions={
        <Button type="submit" tone="primary" disabled={starting.isPending}>
          Queue the run
        </Button>
      }
    >
      <RunInput {...typed} />
      {starting.error && <Notice tone="bad">{starting.error.message}</Notice>}
    </Dialog>
  );
}

import { useMutation } from "@tanstack/react-query";
import { useEffect, useRef, useState } from "react";
import { useGateway } from "../api/gateway";
import { request, url } from "../api/http";
import { useNamespace, useOnCluster } from "../api/resources";
import type { RunRecord } from "../api/types";
import type { Step } from "../manifest/graph";
import { confirm } from "../ui/confirm";
import { toast } from "../ui/toasts";
import { bodyOf, type Input } from "./RunInput";
import type { Draft } from "./useDraft";

const RUN_HERE = {
  title: "Run this flow on your computer?",
  text: "A draft is tested here and not in a pod, so its Python, file paths and requests act with your rights and on your network. Go on only if you trust it.",
  action: "Run it here",
};

/** The steps that can run code, open files or reach the network even in a dry run. */
const LOCAL_KINDS = ["python", "readHttp", "readFile", "writeFile", "readSql", "sql", "writeSql"];

/**
 * Runs the draft in the console's own process or, if asked to, the `deployed` flow in one of its pods.
 * Leave to run it here holds for the user's own edits of the draft's `source`, and for no other source.
 */
export function useTest(draft: Draft, steps: Step[], deployed: string | undefined, input: Input) {
  const gateway = useGateway();
  const tests = url`/namespaces/${useNamespace()}/tests`;
  const [open, setOpen] = useState(false);
  const [dryRun, setDryRun] = useState(true);
  const [inPod, setInPod] = useState(false);
  const onCluster = useOnCluster();
  const trusted = useRef<string>(null);
  const running = useRef<AbortController>(null);
  useEffect(() => () => running.current?.abort(), []);

  const testing = useMutation({
    mutationFn(signal: AbortSignal) {
      const body = { ...bodyOf(input), dryRun };
      return inPod && deployed
        ? gateway<RunRecord>("POST", url`/flows/${deployed}/trials`, { body, signal })
        : request<RunRecord>("POST", tests, { body: { ...body, text: draft.newestText() }, signal });
    },
  });

  function stop() {
    running.current?.abort();
    testing.reset();
  }

  async function run() {
    if (draft.obstacle && !inPod) return toast(draft.obstacle, true);
    setOpen(true);
    const actsHere = !inPod && (!dryRun || steps.some(({ kind }) => LOCAL_KINDS.includes(kind)));
    if (onCluster && actsHere && trusted.current !== draft.source) {
      if (!(await confirm(RUN_HERE))) return;
      trusted.current = draft.source;
    }
    stop();
    running.current = new AbortController();
    testing.mutate(running.current.signal);
  }

  return {
    open,
    run,
    stop,
    close() {
      stop();
      setOpen(false);
    },
    pending: testing.isPending,
    record: testing.data,
    error: testing.error,
    dryRun,
    setDryRun,
    inPod,
    setInPod: deployed ? setInPod : undefined,
  };
}

export type Test = ReturnType<typeof useTest>;

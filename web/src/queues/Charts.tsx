import { useEffect, useState } from "react";
import { useLive } from "../api/gateway";
import { url } from "../api/http";
import type { QueueFacts, Runs } from "../api/types";
import { Chart } from "../ui/Chart";
import { Card } from "../ui/Page";

const SAMPLE_MS = 1000;
const SHORTEST_MS = 30_000;
const LONGEST_MS = 15 * 60_000;
const AVERAGED_SAMPLES = 5;

type Sample = QueueFacts & { at: number };

/** A queue's live counts, and those seen since its page was opened. */
export function useFacts(queue: string) {
  const { data: facts, dataUpdatedAt: at } = useLive<QueueFacts>(url`/queues/${queue}`, {}, SAMPLE_MS);
  const [samples, setSamples] = useState<Sample[]>([]);
  useEffect(() => {
    if (facts) setSamples((seen) => [...seen.filter((old) => old.at > at - LONGEST_MS), { ...facts, at }]);
  }, [facts, at]);
  return { facts, samples };
}

function rates(samples: Sample[], outcome: keyof Runs) {
  return samples.slice(1).map(({ at, runs }, index) => {
    const earlier = samples[Math.max(0, index + 1 - AVERAGED_SAMPLES)] as Sample;
    return {
      at,
      value: (Math.max(0, runs[outcome] - earlier.runs[outcome]) * 1000) / Math.max(1, at - earlier.at),
    };
  });
}

export function Charts({ samples }: { samples: Sample[] }) {
  const to = samples.at(-1)?.at ?? Date.now();
  const from = Math.min(samples[0]?.at ?? to, to - SHORTEST_MS);
  const level = (state: keyof Sample["jobs"]) => samples.map(({ at, jobs }) => ({ at, value: jobs[state] }));
  const throughput = [
    { name: "Completed", tone: "good", points: rates(samples, "completed") },
    { name: "Failed", tone: "bad", points: rates(samples, "failed") },
  ];
  const backlog = [
    { name: "Waiting", tone: "busy", points: level("waiting") },
    { name: "Delayed", tone: "warn", points: level("delayed") },
  ];
  return (
    <div className="halves">
      <Card title="Throughput" aside={<span className="faint">runs a second</span>}>
        <Chart label="Runs a second" series={throughput} from={from} to={to} />
      </Card>
      <Card title="Backlog" aside={<span className="faint">jobs</span>}>
        <Chart label="Jobs not yet started" series={backlog} from={from} to={to} />
      </Card>
    </div>
  );
}

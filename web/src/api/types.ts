import type { Schema } from "../forms/schema";
import type { Fields, Path } from "../manifest/value";

export type Plural = "queues" | "flows";
export type Role = "input" | "transform" | "output";

export interface Session {
  /** The manifest file being edited; null on a cluster. */
  file: string | null;
  context: string | null;
  namespace: string;
}

export type Models = Record<Plural, Schema>;

export interface Resource<Spec = Fields, Status = Fields> {
  name: string;
  createdAt: string | null;
  /** The GitOps tool that applies it, if any. */
  manager: string | null;
  /** Why it is stalled, if it is. */
  stalled: string | null;
  spec: Partial<Spec>;
  status: Partial<Status>;
}

export type JobCounts = Record<"waiting" | "running" | "delayed" | "blocked" | "dead", number>;

export type Queue = Resource<
  { group: string; workers: number; paused: boolean; active: boolean; deletionPolicy: string },
  { phase: string; consumer: string; jobs: JobCounts; updatedAt: string }
>;

export type Flow = Resource<
  { queue: string; active: boolean; trigger: Fields },
  {
    phase: string;
    lastRun: { job: string; outcome: string; finishedAt: string };
    nextRunAt: string;
    webhookUrl: string;
  }
>;

export interface Manifest {
  text: string;
  manager: string | null;
}

export interface Problem {
  path: Path;
  message: string;
}

export interface Verdict {
  problems: Problem[];
  warnings: Problem[];
  nextTimes: string[];
}

export interface Runs {
  completed: number;
  failed: number;
}

export interface QueueFacts {
  consumer: string | null;
  jobs: JobCounts;
  runs: Runs;
  oldestWaitingAt: string | null;
}

export interface Job {
  id: string;
  ref: string;
  state: string;
  reason: string | null;
  flow: string | null;
  key: string | null;
  attempt: number;
  queuedAt: string;
  dueAt: string | null;
  message: unknown;
  error: string | null;
}

export interface StepRun {
  name: string;
  state: string;
  in: number;
  out: number;
  errors: number;
  messages?: unknown[];
  badMessages?: { message: unknown; error: string; file?: string; line?: number }[];
  logs?: string[];
  /** What an output would have sent, in a test. */
  shown?: unknown[];
  /** Why a test kept fewer messages than it was asked to. */
  note?: string;
}

export interface RunRecord {
  job: string;
  flow: string | null;
  queue: string;
  attempt: number;
  outcome: string;
  queuedAt: string;
  startedAt: string;
  finishedAt: string;
  error: string | null;
  steps: StepRun[];
}

export interface Notification {
  flow: string;
  job: string;
  phase: string;
  channel: string;
  text: string;
  count: number;
  error: string | null;
  at: string;
}

export interface Stored {
  jobs: { id: string; duplicate: boolean }[];
}

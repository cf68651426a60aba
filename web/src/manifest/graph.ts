/** A flow's steps, and which takes its messages from where. */

import type { Role } from "../api/types";
import { type Fields, fieldsOf, itemsOf, valueAt } from "./value";

export const JOB = "job";
export const STEPS = ["spec", "steps"];

export type Roles = Record<string, Role>;

export interface Step {
  /** Its place in `spec.steps`. */
  index: number;
  name: string;
  kind: string;
  role: Role;
  settings: Fields;
  /** What its `from` says, if it has one. */
  written: string[] | undefined;
  /** What it reads if it has no `from`. */
  implied: string;
  sources: string[];
}

export function stepsOf(manifest: unknown, roles: Roles): Step[] {
  let above = JOB;
  return itemsOf(valueAt(manifest, STEPS)).map((item, index) => {
    const fields = fieldsOf(item);
    const name = String(fields.name ?? `step ${index + 1}`);
    const kind = Object.keys(fields).find((key) => Object.hasOwn(roles, key)) ?? "";
    const role = roles[kind] ?? "transform";
    const written = Array.isArray(fields.from) ? fields.from.map(String) : undefined;
    const implied = role === "input" ? JOB : above;
    above = name;
    return {
      index,
      name,
      kind,
      role,
      settings: fieldsOf(fields[kind]),
      written,
      implied,
      sources: written ?? [implied],
    };
  });
}

/** `paid.else` is the port `else` of the step `paid`. A step's own output is the port "". */
export function splitSource(source: string): [step: string, port: string] {
  const [step = "", port = ""] = source.split(".");
  return [step, port];
}

export const joinSource = (step: string, port: string) => (port ? `${step}.${port}` : step);

export const portsOf = ({ kind }: Step) => (kind === "filter" ? ["", "else", "errors"] : ["", "errors"]);

/** A step and all that its messages reach. Reading from one of them would make a loop. */
export function downstreamOf(name: string, steps: Step[]): Set<string> {
  const reached = new Set([name]);
  for (const source of reached) {
    for (const step of steps) {
      if (step.sources.some((other) => splitSource(other)[0] === source)) reached.add(step.name);
    }
  }
  return reached;
}

export function freeName(wish: string, taken: Set<string>): string {
  const stem = wish.replace(/-\d+$/, "");
  let name = wish;
  for (let count = 2; taken.has(name); count++) name = `${stem}-${count}`;
  return name;
}

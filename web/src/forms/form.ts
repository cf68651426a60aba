import { createContext, use, useEffect, useState } from "react";
import { printJson } from "../api/json";
import type { Problem } from "../api/types";
import { type Path, startsWith, valueAt } from "../manifest/value";
import { type Change, put } from "../manifest/yaml";
import type { Schema } from "./schema";

/** The manifest that the fields beneath show and edit. */
interface Form {
  value: unknown;
  problems: Problem[];
  change: (change: Change, topic?: string) => void;
  /** Keeps the manifest from being saved, until the function that it returns is called. */
  hold: () => () => void;
}

export const FormContext = createContext<Form>({
  value: undefined,
  problems: [],
  change: () => {},
  hold: () => () => {},
});

export interface FieldProps {
  schema: Schema;
  path: Path;
  label: string;
  required?: boolean | undefined;
  /** A list's item or a map's value: it has no visible label, and stays when emptied. */
  entry?: boolean;
}

export function useField(path: Path) {
  const { value, problems, change } = use(FormContext);
  const within = problems.filter((problem) => startsWith(problem.path, path));
  const words = (some: Problem[]) => some.map(({ message }) => message).join("; ") || undefined;
  return {
    value: valueAt(value, path),
    within,
    /** What is wrong here or beneath. */
    error: words(within),
    ownError: words(within.filter((problem) => problem.path.length === path.length)),
    change,
    set: (next: unknown) => change((document) => put(document, path, next)),
    /** As `set`, but a run of keystrokes is undone as one. */
    type: (next: unknown) => change((document) => put(document, path, next), path.join("/")),
  };
}

/** For a field that may show text which it cannot put into the manifest. */
export function useHold(unusable: boolean) {
  const { hold } = use(FormContext);
  useEffect(() => (unusable ? hold() : undefined), [unusable, hold]);
}

/** Keeps what the user typed on screen for as long as the value is the one that it gave. */
export function useTyped(value: unknown, printed: string) {
  const [typed, setTyped] = useState<{ text: string; gave: string }>();
  const current = typed !== undefined && typed.gave === printJson([value]);
  const remember = (text: string, gave: unknown) => setTyped({ text, gave: printJson([gave]) });
  return [current ? typed.text : printed, remember] as const;
}

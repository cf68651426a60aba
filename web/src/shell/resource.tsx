/** What the pages of queues and of flows share. */

import { GitBranch } from "lucide-react";
import { useManifests } from "../api/resources";
import type { Plural, Resource } from "../api/types";
import { put } from "../manifest/yaml";
import { Badge } from "../ui/Badge";
import { confirm } from "../ui/confirm";
import { useAct } from "../ui/toasts";

type Any = Resource<unknown, { phase: string }>;

export function Phase({ of }: { of: Any }) {
  return (
    <span title={of.stalled ?? undefined}>
      <Badge state={of.stalled ? "Stalled" : of.status.phase} />
    </span>
  );
}

export function Manager({ of }: { of: Any }) {
  if (!of.manager) return null;
  return (
    <span className="tag" title={`Managed by ${of.manager}`}>
      <GitBranch />
      {of.manager}
    </span>
  );
}

const mayUndo = ({ name, manager }: Any) =>
  manager ? `${manager} manages ${name}, and may undo this. To make it last, change it in Git.` : "";

export function useResourceActions(plural: Plural) {
  const manifests = useManifests(plural);
  const act = useAct();
  return {
    /** Sets one field of the spec. `verb` and `done` word it, as in Pause and Paused. */
    set: (resource: Any, field: string, value: boolean, verb: string, done: string) =>
      act(async () => {
        const question = { title: `${verb} ${resource.name}?`, text: mayUndo(resource), action: verb };
        if (resource.manager && !(await confirm(question))) return;
        await manifests.change(resource.name, (document) => put(document, ["spec", field], value));
        return `${done} ${resource.name}`;
      }),
    remove: (resource: Any, consequence: string, onGone?: () => void) =>
      act(async () => {
        const text = `${consequence} ${mayUndo(resource)}`;
        if (!(await confirm({ title: `Delete ${resource.name}?`, text, action: "Delete" }))) return;
        await manifests.remove(resource.name);
        onGone?.();
        return `Deleted ${resource.name}`;
      }),
  };
}

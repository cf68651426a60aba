import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { hasReason } from "../api/http";
import { useManifests } from "../api/resources";
import type { Manifest, Plural } from "../api/types";
import { textOf, valueAt } from "../manifest/value";
import { useUnsavedWarning } from "../shell/leaving";
import { toast } from "../ui/toasts";
import type { Draft } from "./useDraft";

/** What an editor opens. One that is not stored yet has no name. */
export interface Subject {
  name: string | undefined;
  manifest: Manifest;
}

export function useSaving(plural: Plural, subject: Subject, draft: Draft, onCreated: (name: string) => void) {
  const manifests = useManifests(plural);
  const queries = useQueryClient();
  // The cluster adds defaults and drops comments, so what is stored differs from the draft that was saved.
  const [stored, setStored] = useState(subject.manifest);
  const [savedText, setSavedText] = useState(subject.manifest.text);
  const [theirs, setTheirs] = useState<Manifest>();
  const name = subject.name ?? textOf(valueAt(draft.value, ["metadata", "name"]));
  const dirty = draft.text !== savedText;
  useUnsavedWarning(dirty);

  const saving = useMutation({
    async mutationFn(base: Manifest) {
      const text = draft.newestText();
      try {
        setStored(await (subject.name ? manifests.replace(name, text, base.text) : manifests.create(text)));
      } catch (error) {
        if (!hasReason(error, "Conflict")) throw error;
        return setTheirs(await manifests.load(name));
      }
      setSavedText(text);
      setTheirs(undefined);
      toast(`Saved ${name}`);
      void queries.invalidateQueries({ queryKey: [manifests.key] });
      if (!subject.name) onCreated(name);
    },
    onError(error) {
      setTheirs(undefined);
      toast(`Not saved: ${error.message}`, true);
    },
  });

  const canSave = (dirty || !subject.name) && !saving.isPending && !draft.obstacle;
  return {
    name,
    dirty,
    manager: stored.manager,
    save: canSave ? () => saving.mutate(stored) : undefined,
    conflict: theirs && {
      theirs: theirs.text,
      onClose: () => setTheirs(undefined),
      onOverwrite: () => saving.mutate(theirs),
      onTakeTheirs() {
        draft.adopt(theirs.text);
        setStored(theirs);
        setSavedText(theirs.text);
        setTheirs(undefined);
      },
    },
  };
}

export type Saving = ReturnType<typeof useSaving>;

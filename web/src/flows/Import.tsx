import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { request } from "../api/http";
import { useFlows, useManifests, useQueues } from "../api/resources";
import type { Plural } from "../api/types";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { counted } from "../ui/format";
import { Labelled } from "../ui/Labelled";
import { Notice } from "../ui/Notice";
import { type Column, Table } from "../ui/Table";
import { toast } from "../ui/toasts";

/** One manifest of a file. Kinds other than Queue and Flow have no plural. */
interface Found {
  kind: string;
  plural: Plural | null;
  name: string;
  text: string;
  error: string | null;
}

async function readFiles(files: File[]): Promise<Found[]> {
  const split = async (file: File) =>
    request<Found[]>("POST", "/split", { body: { text: await file.text() } });
  return (await Promise.all(files.map(split))).flat();
}

export function Import({ onClose }: { onClose: () => void }) {
  const queries = useQueryClient();
  const manifests = { queues: useManifests("queues"), flows: useManifests("flows") };
  const present = { queues: useQueues().data, flows: useFlows().data };
  const [imported, setImported] = useState<Found[]>([]);
  const reading = useMutation({ mutationFn: readFiles });
  const found = reading.data ?? [];
  const pending = found.filter((item) => item.plural && !item.error && !imported.includes(item));
  const existing = ({ plural, name }: Found) =>
    plural && present[plural]?.find((other) => other.name === name);

  const importing = useMutation({
    async mutationFn() {
      for (const item of pending) {
        const store = manifests[item.plural as Plural];
        if (existing(item)) await store.replace(item.name, item.text, (await store.load(item.name)).text);
        else await store.create(item.text);
        setImported((done) => [...done, item]);
      }
      return pending.length;
    },
    onSuccess(count) {
      toast(`Imported ${counted(count, "manifest")}`);
      onClose();
    },
    onSettled: () => void queries.invalidateQueries(),
  });

  function fate(item: Found) {
    if (imported.includes(item)) return "Imported";
    if (!item.plural) return <span className="faint">Left out: apply it with kubectl</span>;
    if (item.error) return <span className="error">Left out: {item.error}</span>;
    const old = existing(item);
    if (!old) return "New";
    return <strong>Replaces the present one{old.manager && `, which ${old.manager} manages`}</strong>;
  }

  const columns: Column<Found>[] = [
    { title: "Kind", cell: ({ kind }) => kind },
    { title: "Name", cell: ({ name }) => name },
    { title: "What happens", cell: (item) => <div className="wrapped">{fate(item)}</div> },
  ];
  const error = reading.error ?? importing.error;
  return (
    <Dialog
      title="Import flows"
      wide
      onClose={onClose}
      onSubmit={importing.mutate}
      actions={
        <Button type="submit" tone="primary" disabled={pending.length === 0 || importing.isPending}>
          Import {counted(pending.length, "manifest")}
        </Button>
      }
    >
      <Labelled
        label="YAML files"
        hint="A file may hold many Flows, and their Queues. They go into this namespace."
      >
        {(control) => (
          <input
            {...control}
            type="file"
            accept=".yaml,.yml,.json"
            multiple
            onChange={(event) => reading.mutate([...(event.target.files ?? [])])}
          />
        )}
      </Labelled>
      {found.length > 0 && (
        <Table
          label="Manifests"
          columns={columns}
          rows={found}
          keyOf={(item) => String(found.indexOf(item))}
        />
      )}
      {reading.isSuccess && found.length === 0 && (
        <Notice tone="warn">There is no manifest in that file.</Notice>
      )}
      {error && <Notice tone="bad">{error.message}</Notice>}
    </Dialog>
  );
}

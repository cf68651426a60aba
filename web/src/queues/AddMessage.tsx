import { useMutation, useQueryClient } from "@tanstack/react-query";
import { useState } from "react";
import { useGateway } from "../api/gateway";
import { url } from "../api/http";
import type { Stored } from "../api/types";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { JsonInput, readJson } from "../ui/JsonInput";
import { Labelled } from "../ui/Labelled";
import { Notice } from "../ui/Notice";
import { toast } from "../ui/toasts";

const OPTIONS = [
  { name: "delay", label: "Delay", hint: "Such as `30s` or `2h`. It joins the backlog when due." },
  { name: "key", label: "Key", hint: "Jobs with the same key run in order." },
  { name: "id", label: "Id", hint: "A second message with this id is not stored." },
];

export function AddMessage({ queue, onClose }: { queue: string; onClose: () => void }) {
  const gateway = useGateway();
  const queries = useQueryClient();
  const [text, setText] = useState("");
  const [query, setQuery] = useState<Record<string, string>>({});
  const { value: body } = readJson(text);
  const adding = useMutation({
    mutationFn: () => gateway<Stored>("POST", url`/queues/${queue}/messages`, { query, body }),
    onSuccess: ({ jobs: [job] }) => {
      toast(
        job?.duplicate ? `Job ${job.id} was stored before, so nothing was added` : `Added job ${job?.id}`,
      );
      void queries.invalidateQueries();
      onClose();
    },
  });
  return (
    <Dialog
      title={`Add a message to ${queue}`}
      onClose={onClose}
      onSubmit={adding.mutate}
      actions={
        <Button type="submit" tone="primary" disabled={body === undefined || adding.isPending}>
          Add
        </Button>
      }
    >
      <JsonInput label="Message" example='{"id": 1}' text={text} onChange={setText} />
      <div className="thirds">
        {OPTIONS.map(({ name, label, hint }) => (
          <Labelled key={name} label={label} hint={hint}>
            {(control) => (
              <input {...control} onChange={(event) => setQuery({ ...query, [name]: event.target.value })} />
            )}
          </Labelled>
        ))}
      </div>
      {adding.error && <Notice tone="bad">{adding.error.message}</Notice>}
    </Dialog>
  );
}

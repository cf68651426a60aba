import { useGateway } from "../api/gateway";
import { url } from "../api/http";
import type { Job } from "../api/types";
import { confirm } from "../ui/confirm";
import { counted } from "../ui/format";
import { useAct } from "../ui/toasts";

export function useJobActions(queue: string) {
  const gateway = useGateway();
  const act = useAct();
  const post = <T>(action: string, body: object) =>
    gateway<T>("POST", url`/queues/${queue}/${action}`, { body });

  async function redrive(which: object) {
    let total = 0;
    let cursor: string | null = null;
    do {
      const page: { redriven: number; next: string | null } = await post("redrive", { ...which, cursor });
      total += page.redriven;
      cursor = page.next;
    } while (cursor);
    return `Queued ${counted(total, "job")} again`;
  }

  return {
    redriveOne: ({ ref }: Job) => act(() => redrive({ ids: [ref] })),
    redriveMany: (where: string | undefined) =>
      act(async () => {
        const title = where ? "Redrive the dead jobs that match?" : "Redrive all dead and blocked jobs?";
        if (!(await confirm({ title, text: "Each runs again from its first step.", action: "Redrive" })))
          return;
        // The matches on show are dead jobs, and the gateway would take blocked ones too.
        return redrive(where ? { where: `job.state == "dead" && (${where}\n)` } : { all: true });
      }),
    cancel: ({ id, ref, state }: Job) =>
      act(async () => {
        const text = `${state === "running" ? "Its run is stopped, and its" : "Its"} message is removed for good.`;
        if (!(await confirm({ title: `Cancel job ${id}?`, text, action: "Cancel the job" }))) return;
        await post("cancel", { id: ref });
        return `Cancelled job ${id}`;
      }),
    purge: (state: string) =>
      act(async () => {
        const text = `Every ${state} job of ${queue} is removed for good, with its message.`;
        if (!(await confirm({ title: `Purge all ${state} jobs?`, text, action: "Purge" }))) return;
        const { purged } = await post<{ purged: number }>("purge", { states: [state] });
        return `Purged ${counted(purged, "job")}`;
      }),
  };
}

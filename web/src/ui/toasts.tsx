import { useQueryClient } from "@tanstack/react-query";
import { CircleAlert, CircleCheck, X } from "lucide-react";
import { IconButton } from "./Button";
import { createStore } from "./store";

const SHOWN_MS = 5000;
const MOST = 3;

interface Toast {
  text: string;
  failed: boolean;
}

const toasts = createStore<Toast[]>([]);
const dismiss = (gone: Toast) => toasts.update((all) => all.filter((other) => other !== gone));

/** A failure stays until it is dismissed. */
export function toast(text: string, failed = false) {
  const shown = { text, failed };
  toasts.update((all) => [...all.filter((other) => other.text !== text), shown].slice(-MOST));
  if (!failed) setTimeout(() => dismiss(shown), SHOWN_MS);
}

/** Runs something that the user asked for, shows the text it returns or its failure, and refreshes the page. */
export function useAct() {
  const queries = useQueryClient();
  return async (work: () => Promise<string | undefined>) => {
    try {
      const done = await work();
      if (done) toast(done);
    } catch (error) {
      toast((error as Error).message, true);
    }
    void queries.invalidateQueries();
  };
}

export function Toasts() {
  return (
    <div className="toasts" role="status">
      {toasts.useValue().map((shown) => (
        <div key={shown.text} className={shown.failed ? "toast bad" : "toast good"}>
          {shown.failed ? <CircleAlert /> : <CircleCheck />}
          <span>{shown.text}</span>
          <IconButton icon={X} label="Dismiss" onClick={() => dismiss(shown)} />
        </div>
      ))}
    </div>
  );
}

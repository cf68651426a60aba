import { Pause, Play } from "lucide-react";
import { useOnCluster } from "../api/resources";
import type { Queue } from "../api/types";
import { useResourceActions } from "../shell/resource";

function consequence({ spec }: Queue): string {
  return spec.deletionPolicy === "Delete"
    ? "Its workers stop, and all of its jobs are removed for good."
    : "Its workers stop. Unfinished and dead jobs are kept, and return with a queue of the same name.";
}

export function useQueueActions(queue: Queue) {
  const actions = useResourceActions("queues");
  const onCluster = useOnCluster();
  const paused = queue.spec.paused ?? false;
  const verb = paused ? "Resume" : "Pause";
  return {
    pausing: { verb, icon: paused ? Play : Pause },
    togglePause: () => actions.set(queue, "paused", !paused, verb, `${verb}d`),
    remove: (onGone?: () => void) =>
      actions.remove(queue, onCluster ? consequence(queue) : "It is removed from the file.", onGone),
  };
}

import { Eraser, Inbox, RotateCcw, SearchX } from "lucide-react";
import { usePages } from "../api/gateway";
import { url } from "../api/http";
import type { Job, JobCounts } from "../api/types";
import { Button } from "../ui/Button";
import { SearchBox, useParam } from "../ui/filters";
import { Count, capitalized } from "../ui/format";
import { Card } from "../ui/Page";
import { Empty } from "../ui/states";
import { Paged } from "../ui/Table";
import { JobTable } from "./JobTable";
import { useJobActions } from "./jobActions";
import { type Search, searchFor } from "./search";

const WHEN_EMPTY = {
  waiting: "Messages that are added to the queue wait here for a worker.",
  running: "Jobs show here while a worker runs them.",
  delayed: "Jobs that have a delay, or that wait for a restart, show here until they are due.",
  blocked: "A failed job whose flow has “exhausted: Block” stays here, and holds its key.",
  dead: "Jobs that fail for good stay here until you redrive or remove them.",
};
type State = keyof typeof WHEN_EMPTY;

function Found({ queue, state, search }: { queue: string; state: State; search: Search | undefined }) {
  const pages = usePages<Job>(url`/queues/${queue}/jobs`, "jobs", { state, ...search }, !search);
  const empty = search ? (
    <Empty icon={SearchX} title={`No ${state} job matches`}>
      {pages.whereError ?? "Search for text in a message, or for a condition such as message.total > 100."}
    </Empty>
  ) : (
    <Empty icon={Inbox} title={`No ${state} jobs`}>
      {WHEN_EMPTY[state]}
    </Empty>
  );
  return (
    <Paged pages={pages} empty={empty}>
      {(jobs) => <JobTable queue={queue} state={state} jobs={jobs} />}
    </Paged>
  );
}

export function Jobs({ queue, counts }: { queue: string; counts: JobCounts | undefined }) {
  const [chosen, setState] = useParam("state", "waiting");
  const [typed, setSearch] = useParam("search");
  const state = Object.hasOwn(WHEN_EMPTY, chosen) ? (chosen as State) : "waiting";
  const search = searchFor(typed);
  const actions = useJobActions(queue);
  const none = counts?.[state] === 0;
  const tabs = (
    <div className="segments">
      {(Object.keys(WHEN_EMPTY) as State[]).map((name) => (
        <button key={name} type="button" aria-pressed={name === state} onClick={() => setState(name)}>
          {capitalized(name)} <Count of={counts?.[name]} bad={name === "dead" || name === "blocked"} />
        </button>
      ))}
    </div>
  );
  return (
    <Card title="Jobs" aside={tabs}>
      <div className="toolbar">
        <SearchBox
          label="Search messages"
          placeholder="Text, or message.total > 100, then Enter"
          defaultValue={typed}
          onKeyDown={(event) => event.key === "Enter" && setSearch(event.currentTarget.value)}
          onChange={(event) => event.target.value === "" && setSearch("")}
        />
        <span className="tally" />
        {state === "dead" && !search?.contains && (
          <Button icon={RotateCcw} disabled={none} onClick={() => actions.redriveMany(search?.where)}>
            {search ? "Redrive matches" : "Redrive all"}
          </Button>
        )}
        {state !== "running" && state !== "blocked" && !search && (
          <Button icon={Eraser} disabled={none} onClick={() => actions.purge(state)}>
            Purge {state}
          </Button>
        )}
      </div>
      <Found queue={queue} state={state} search={search} />
    </Card>
  );
}

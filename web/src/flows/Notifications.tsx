import { BellOff } from "lucide-react";
import { useLive } from "../api/gateway";
import { useNames } from "../api/resources";
import type { Notification } from "../api/types";
import { FlowLink, RunLink } from "../shell/ResourceLinks";
import { Badge } from "../ui/Badge";
import { Filter, useParam } from "../ui/filters";
import { Time } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { type Column, Table } from "../ui/Table";

const NEWEST = 100;

const COLUMNS: Column<Notification>[] = [
  { title: "Raised", cell: ({ at }) => <Time at={at} /> },
  { title: "Flow", cell: ({ flow }) => <FlowLink name={flow} /> },
  { title: "Phase", cell: ({ phase }) => <Badge state={phase} /> },
  { title: "Channel", cell: ({ channel }) => channel },
  {
    title: "Text",
    look: "fill",
    cell: ({ text, count, error }) => (
      <div className="wrapped">
        {text} {count > 1 && <span className="tag">{count} times</span>}
        {error && <p className="error">Not delivered: {error}</p>}
      </div>
    ),
  },
  { title: "Run", cell: ({ job }) => <RunLink job={job} /> },
];

export function Notifications() {
  const [flow] = useParam("flow");
  const raised = useLive<{ notifications: Notification[] }>("/notifications", { flow, limit: NEWEST });
  return (
    <Page title="Notifications">
      <Card>
        <div className="toolbar">
          <Filter param="flow" options={useNames("flows")} />
          <span className="tally">The newest {NEWEST}</span>
        </div>
        <Loaded query={raised}>
          {({ notifications }) =>
            notifications.length > 0 ? (
              <Table
                label="Notifications"
                columns={COLUMNS}
                rows={notifications}
                keyOf={(row) => JSON.stringify(row)}
              />
            ) : (
              <Empty icon={BellOff} title="No notifications">
                To hear when a flow completes or fails, open it and add to “Notify” in its settings.
              </Empty>
            )
          }
        </Loaded>
      </Card>
    </Page>
  );
}

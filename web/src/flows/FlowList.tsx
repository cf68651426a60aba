import { Download, Plus, SearchX, Upload, Workflow } from "lucide-react";
import { useState } from "react";
import { useFlows } from "../api/resources";
import type { Flow } from "../api/types";
import { useLinks } from "../shell/links";
import { Button, LinkButton } from "../ui/Button";
import { Filter, matches, SearchBox, useParam } from "../ui/filters";
import { counted } from "../ui/format";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { FlowTable, useExport } from "./FlowTable";
import { Import } from "./Import";

function Flows({ flows }: { flows: Flow[] }) {
  const [search, setSearch] = useParam("search");
  const [queue] = useParam("queue");
  const exportFlows = useExport();
  const shown = flows.filter(({ name, spec }) => matches(name, search) && (!queue || spec.queue === queue));
  return (
    <>
      <div className="toolbar">
        <SearchBox label="Search flows" value={search} onChange={(event) => setSearch(event.target.value)} />
        <Filter param="queue" options={flows.map(({ spec }) => spec.queue)} />
        <span className="tally" />
        <Button
          icon={Download}
          tone="quiet"
          disabled={shown.length === 0}
          onClick={() => exportFlows(shown, "flows.yaml")}
        >
          Export {counted(shown.length, "flow")}
        </Button>
      </div>
      {shown.length > 0 ? (
        <FlowTable flows={shown} />
      ) : (
        <Empty icon={SearchX} title="No flow matches">
          Change the search or the queue.
        </Empty>
      )}
    </>
  );
}

export function FlowList() {
  const [importing, setImporting] = useState(false);
  const create = (
    <LinkButton icon={Plus} tone="primary" to={useLinks().create("flows")}>
      New flow
    </LinkButton>
  );
  return (
    <Page
      title="Flows"
      actions={
        <>
          <Button icon={Upload} onClick={() => setImporting(true)}>
            Import
          </Button>
          {create}
        </>
      }
    >
      <Card>
        <Loaded query={useFlows()}>
          {(flows) =>
            flows.length > 0 ? (
              <Flows flows={flows} />
            ) : (
              <Empty icon={Workflow} title="No flows here yet" action={create}>
                A flow reads, changes and sends messages, step by step. Draw one, or import a YAML file.
              </Empty>
            )
          }
        </Loaded>
      </Card>
      {importing && <Import onClose={() => setImporting(false)} />}
    </Page>
  );
}

import { useLocation } from "wouter";
import { useOnCluster } from "../api/resources";
import { Fields } from "../forms/Field";
import { schemaAt } from "../forms/schema";
import { useSchema } from "../forms/useSchema";
import { useLinks } from "../shell/links";
import { LinkButton } from "../ui/Button";
import { YamlEditor } from "../ui/YamlEditor";
import { Frame } from "./Frame";
import { Opened } from "./Opened";
import { useDraft } from "./useDraft";
import { type Subject, useSaving } from "./useSaving";

const BLANK = { kind: "Queue", metadata: { name: "new-queue" }, spec: {} };

function Editor({ subject }: { subject: Subject }) {
  const links = useLinks();
  const onCluster = useOnCluster();
  const [, navigate] = useLocation();
  const schema = useSchema("queues");
  const draft = useDraft(subject.manifest.text);
  const page = onCluster ? links.queue : links.editQueue;
  const saving = useSaving("queues", subject, draft, (name) => navigate(page(name), { replace: true }));
  const jobs = onCluster && subject.name && (
    <LinkButton to={links.queue(subject.name)}>See its jobs</LinkButton>
  );
  return (
    <Frame plural="queues" draft={draft} saving={saving} tools={jobs}>
      <div className="editor-body">
        <section className="sheet" aria-label="Settings" inert={Boolean(draft.syntaxError)}>
          <div className="card stack">
            {!subject.name && (
              <Fields schema={schemaAt(schema, ["metadata"])} path={["metadata"]} only={["name"]} />
            )}
            <Fields schema={schemaAt(schema, ["spec"])} path={["spec"]} />
          </div>
        </section>
        <aside className="panel wide" aria-label="YAML">
          <YamlEditor text={draft.text} onChange={(text) => draft.setText(text, "yaml")} />
        </aside>
      </div>
    </Frame>
  );
}

export function QueueEditor() {
  return (
    <Opened plural="queues" blank={BLANK}>
      {(subject) => <Editor subject={subject} />}
    </Opened>
  );
}

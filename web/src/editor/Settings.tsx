import { useFlows, useNames } from "../api/resources";
import { Fields } from "../forms/Field";
import { TextField } from "../forms/scalars";
import { schemaAt } from "../forms/schema";
import { useSchema } from "../forms/useSchema";
import { valueAt } from "../manifest/value";
import { fullTime, Time } from "../ui/format";
import { Notice } from "../ui/Notice";
import type { Draft } from "./useDraft";

const QUEUE = ["spec", "queue"];
const TRIGGER = ["spec", "trigger"];
const APART = ["queue", "active", "trigger", "steps"];

function NextTimes({ times }: { times: string[] }) {
  return (
    <section className="boxed next-times">
      <h4>Next runs, in your time zone</h4>
      <ol aria-label="Next runs">
        {times.map((time) => (
          <li key={time}>
            {fullTime(time)} <Time at={time} />
          </li>
        ))}
      </ol>
    </section>
  );
}

function WebhookAddress({ name }: { name: string }) {
  const address = useFlows(name).data?.[0]?.status.webhookUrl;
  if (!address) return null;
  return (
    <p className="boxed hint">
      POST to <code>{address}?token=…</code> with the token <code>webhook.{name}</code> of the Secret{" "}
      <code>headrace-access</code>.
    </p>
  );
}

export function Settings({ draft, name }: { draft: Draft; name: string | undefined }) {
  const root = useSchema("flows");
  const spec = schemaAt(root, ["spec"]);
  const queues = useNames("queues");
  const queue = valueAt(draft.value, QUEUE);
  const others = Object.keys(spec.properties ?? {}).filter((key) => !APART.includes(key));
  return (
    <>
      {!name && <Fields schema={schemaAt(root, ["metadata"])} path={["metadata"]} only={["name"]} />}
      <TextField schema={schemaAt(root, QUEUE)} path={QUEUE} label="Queue" required suggestions={queues} />
      {typeof queue === "string" && queues && !queues.includes(queue) && (
        <Notice tone="warn">
          There is no queue named {queue} here. The flow cannot be started until there is.
        </Notice>
      )}
      <Fields schema={spec} path={["spec"]} only={["active"]} />
      <h3>Trigger</h3>
      {draft.nextTimes.length > 0 && <NextTimes times={draft.nextTimes} />}
      <Fields schema={schemaAt(root, TRIGGER)} path={TRIGGER} />
      {name && <WebhookAddress name={name} />}
      <h3>Runs</h3>
      <Fields schema={spec} path={["spec"]} only={others} />
    </>
  );
}

/** The fields that hold many values. */

import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import { freeName } from "../manifest/graph";
import { fieldsOf, itemsOf } from "../manifest/value";
import { put, renameKey } from "../manifest/yaml";
import { Button, IconButton } from "../ui/Button";
import { Remarks } from "../ui/Labelled";
import { Field } from "./Field";
import { type FieldProps, useField } from "./form";
import { NameInput } from "./NameInput";
import { Check } from "./scalars";
import { type Schema, summaryOf } from "./schema";

const blank = ({ properties }: Schema) => (properties ? {} : "");

function Entries({
  schema,
  path,
  label,
  tag,
  onAdd,
  children,
}: FieldProps & { tag?: string | undefined; onAdd?: () => void; children: ReactNode }) {
  return (
    <fieldset className="field" aria-label={label}>
      <div className="field-name">
        <span>{label}</span>
        {tag && <span className="tag">{tag}</span>}
        {onAdd && (
          <Button icon={Plus} tone="quiet" aria-label={`Add to ${label}`} onClick={onAdd}>
            Add
          </Button>
        )}
      </div>
      {children}
      <Remarks hint={summaryOf(schema)} error={useField(path).ownError} />
    </fieldset>
  );
}

function Remove({ path, label }: Pick<FieldProps, "path" | "label">) {
  const { set } = useField(path);
  return <IconButton icon={X} label={`Remove ${label}`} onClick={() => set(undefined)} />;
}

export function ListField(props: FieldProps) {
  const { schema, path, label } = props;
  const { value, change } = useField(path);
  const items = itemsOf(value);
  const item = schema.items ?? {};
  const add = () => change((document) => put(document, [...path, items.length], blank(item)));
  return (
    <Entries {...props} tag={item["x-language"]} onAdd={add}>
      {[...items.keys()].map((index) => (
        <div key={index} className="entry">
          <Field schema={item} path={[...path, index]} label={`${label} ${index + 1}`} entry />
          <Remove path={[...path, index]} label={`${label} ${index + 1}`} />
        </div>
      ))}
    </Entries>
  );
}

export function MapField(props: FieldProps) {
  const { schema, path, label } = props;
  const { value, change } = useField(path);
  const keys = Object.keys(fieldsOf(value));
  const values = typeof schema.additionalProperties === "object" ? schema.additionalProperties : {};
  const add = () =>
    change((document) => put(document, [...path, freeName("name", new Set(keys))], blank(values)));
  const objection = (key: string) =>
    key === "" ? "needs a name" : keys.includes(key) ? "is taken" : undefined;
  return (
    <Entries {...props} tag={values["x-language"]} onAdd={add}>
      {keys.map((key, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a row must keep the focus while its key is renamed
        <div key={index} className="entry keyed">
          <NameInput
            aria-label={`Name ${index + 1} in ${label}`}
            name={key}
            objection={objection}
            onRename={(name) => change((document) => renameKey(document, path, key, name))}
          />
          <Field schema={values} path={[...path, key]} label={`Value of ${key}`} entry />
          <Remove path={[...path, key]} label={key} />
        </div>
      ))}
    </Entries>
  );
}

export function ManyChoicesField(props: FieldProps) {
  const { value, set } = useField(props.path);
  const chosen = itemsOf(value ?? props.schema.default);
  return (
    <Entries {...props}>
      <div className="row">
        {props.schema.items?.enum?.map((choice) => (
          <Check
            key={choice}
            label={choice}
            checked={chosen.includes(choice)}
            onChange={(on) => set(on ? [...chosen, choice] : chosen.filter((other) => other !== choice))}
          />
        ))}
      </div>
    </Entries>
  );
}

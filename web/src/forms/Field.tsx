import { useState } from "react";
import type { Path } from "../manifest/value";
import { Remarks } from "../ui/Labelled";
import { ListField, ManyChoicesField, MapField } from "./collections";
import { type FieldProps, useField } from "./form";
import { Check, ChoiceField, FlagField, FreeField, NumberField, TextField } from "./scalars";
import { labelOf, type Schema, summaryOf } from "./schema";

/** The right control for any part of a schema. */
export function Field(props: FieldProps) {
  const Control = controlFor(props.schema, props.entry);
  return <Control {...props} />;
}

function controlFor({ type, properties, optional, items, enum: choices }: Schema, entry = false) {
  if (properties) return entry ? Boxed : optional ? Switched : Folded;
  if (choices) return ChoiceField;
  if (items?.enum) return ManyChoicesField;
  if (type === "array" && items?.type) return ListField;
  if (type === "object") return MapField;
  if (type === "boolean") return FlagField;
  if (type === "integer" || type === "number") return NumberField;
  return type === "string" ? TextField : FreeField;
}

/** An object's fields: the required ones first and the groups last, unless `only` names them. */
export function Fields({ schema, path, only }: { schema: Schema; path: Path; only?: string[] }) {
  const { properties = {}, required = [] } = schema;
  const { within, ownError } = useField(path);
  const rank = (key: string) => (required.includes(key) ? 0 : properties[key]?.properties ? 2 : 1);
  const keys = only ?? Object.keys(properties).toSorted((one, other) => rank(one) - rank(other));
  const unknown = within
    .map((problem) => problem.path[path.length])
    .filter((key) => key && !(key in properties));
  return (
    <>
      {!only && ownError && <p className="error">{ownError}</p>}
      {!only && unknown.length > 0 && (
        <p className="error">Unknown, so remove it in the YAML: {unknown.join(", ")}</p>
      )}
      {keys.map((key) => (
        <Field
          key={key}
          schema={properties[key] ?? {}}
          path={[...path, key]}
          label={labelOf(key)}
          required={required.includes(key)}
        />
      ))}
    </>
  );
}

function Boxed({ schema, path, label }: FieldProps) {
  return (
    <fieldset className="boxed stack" aria-label={label}>
      <Fields schema={schema} path={path} />
    </fieldset>
  );
}

/** A group that is either there or not, such as one kind of trigger. */
function Switched({ schema, path, label }: FieldProps) {
  const { value, set } = useField(path);
  const on = value !== undefined;
  return (
    <fieldset className="field" aria-label={label}>
      <Check label={label} checked={on} onChange={(checked) => set(checked ? {} : undefined)} />
      <div className={on ? "nested on stack" : "nested"}>
        <Remarks hint={summaryOf(schema)} />
        {on && <Fields schema={schema} path={path} />}
      </div>
    </fieldset>
  );
}

/** A group that always applies. It opens if the manifest says something about it. */
function Folded({ schema, path, label, required }: FieldProps) {
  const { value, error } = useField(path);
  const [open] = useState(required || value !== undefined);
  return (
    <details className="folded" open={open || Boolean(error)}>
      <summary>{label}</summary>
      <div className="nested on stack">
        <Remarks hint={summaryOf(schema)} />
        <Fields schema={schema} path={path} />
      </div>
    </details>
  );
}

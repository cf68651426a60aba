/** The fields that hold one value. */

import { type ReactNode, useId } from "react";
import { exactNumber, NUMBER } from "../manifest/value";
import { read, toYaml } from "../manifest/yaml";
import { type ControlProps, Labelled, Remarks } from "../ui/Labelled";
import { type FieldProps, useField, useHold, useTyped } from "./form";
import { type Schema, summaryOf } from "./schema";

interface FrameProps extends FieldProps {
  error: string | undefined;
  tag?: string | undefined;
  children: (control: Partial<ControlProps>) => ReactNode;
}

function Frame({ schema, label, required, entry, error, tag, children }: FrameProps) {
  return (
    <Labelled
      label={label}
      unseen={entry}
      required={required}
      tag={tag}
      hint={entry ? undefined : summaryOf(schema)}
      error={error}
    >
      {children}
    </Labelled>
  );
}

function placeholderOf({ default: fallback, examples }: Schema): string | undefined {
  const print = (value: unknown) => (typeof value === "string" ? value : toYaml(value).trimEnd());
  if (examples?.length) return `e.g. ${print(examples[0])}`;
  return fallback === undefined || fallback === null || typeof fallback === "object"
    ? undefined
    : print(fallback);
}

export function TextField(props: FieldProps & { suggestions?: string[] | undefined }) {
  const { schema, path, entry, suggestions } = props;
  const { value, error, type } = useField(path);
  const list = useId();
  const text = String(value ?? "");
  const language = schema["x-language"];
  const Box =
    schema["x-multiline"] || language === "expression" || text.includes("\n") ? "textarea" : "input";
  return (
    <Frame {...props} error={error} tag={language}>
      {(control) => (
        <>
          <Box
            {...control}
            className={`${language ? "code" : ""} ${schema["x-multiline"] ? "" : "slim"}`}
            list={suggestions && list}
            spellCheck={false}
            autoComplete="off"
            placeholder={placeholderOf(schema)}
            value={text}
            onChange={({ target }) => type(target.value || (entry ? "" : undefined))}
          />
          {suggestions && (
            <datalist id={list}>
              {suggestions.map((suggestion) => (
                <option key={suggestion} value={suggestion} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Frame>
  );
}

export function NumberField(props: FieldProps) {
  const { value, error, type } = useField(props.path);
  return (
    <Frame {...props} error={error}>
      {(control) => (
        <input
          {...control}
          inputMode="decimal"
          placeholder={placeholderOf(props.schema)}
          value={String(value ?? "")}
          onChange={({ target: { value: text } }) =>
            type(NUMBER.test(text) ? exactNumber(text) : text || undefined)
          }
        />
      )}
    </Frame>
  );
}

/** Any JSON value, typed as YAML. Text that opens with a template's tag is no map, though YAML would read it so. */
export function FreeField(props: FieldProps) {
  const { schema, path, entry } = props;
  const { value, error, type } = useField(path);
  const isTag = (text: unknown): text is string => typeof text === "string" && text.startsWith("{{");
  const [text, remember] = useTyped(
    value,
    isTag(value) ? value : value === undefined || value === "" ? "" : toYaml(value).trimEnd(),
  );
  const reading = (typed: string) =>
    isTag(typed) || !typed ? { value: typed || (entry ? "" : undefined) } : read(typed);
  const syntaxError = reading(text).error;
  useHold(Boolean(syntaxError));

  function onType(typed: string) {
    const { value: next, error: unreadable } = reading(typed);
    remember(typed, unreadable ? value : next);
    if (!unreadable) type(next);
  }
  return (
    <Frame {...props} error={syntaxError ?? error} tag={schema["x-language"] ?? "YAML"}>
      {(control) => (
        <textarea
          {...control}
          className={entry ? "code slim" : "code"}
          spellCheck={false}
          placeholder={placeholderOf(schema)}
          value={text}
          onChange={({ target }) => onType(target.value)}
        />
      )}
    </Frame>
  );
}

export function ChoiceField(props: FieldProps) {
  const { schema, path } = props;
  const { value, error, set } = useField(path);
  return (
    <Frame {...props} error={error}>
      {(control) => (
        <select
          {...control}
          value={String(value ?? schema.default ?? "")}
          onChange={({ target }) => set(target.value || undefined)}
        >
          {!schema.default && <option value="">Not set</option>}
          {schema.enum?.filter(Boolean).map((choice) => (
            <option key={choice}>{choice}</option>
          ))}
        </select>
      )}
    </Frame>
  );
}

export function Check({
  label,
  checked,
  onChange,
}: {
  label: string;
  checked: boolean;
  onChange: (checked: boolean) => void;
}) {
  return (
    <label className="check">
      <input type="checkbox" checked={checked} onChange={({ target }) => onChange(target.checked)} />
      {label}
    </label>
  );
}

export function FlagField({ schema, path, label }: FieldProps) {
  const { value, error, set } = useField(path);
  return (
    <div className="field">
      <Check label={label} checked={Boolean(value ?? schema.default)} onChange={set} />
      <Remarks hint={summaryOf(schema)} error={error} />
    </div>
  );
}

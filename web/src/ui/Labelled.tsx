import { type ReactNode, useId } from "react";

export interface ControlProps {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

interface Props {
  label: string;
  /** A word on what the field takes, such as "expression". */
  tag?: string | undefined;
  /** The label is for screen readers only. */
  unseen?: boolean | undefined;
  required?: boolean | undefined;
  hint?: string | undefined;
  error?: string | undefined;
  children: (control: ControlProps) => ReactNode;
}

/** Text in which `backticks` mark code. */
export function Prose({ text }: { text: string }) {
  // biome-ignore lint/suspicious/noArrayIndexKey: a part has no identity but its place
  return text.split("`").map((part, index) => (index % 2 === 1 ? <code key={index}>{part}</code> : part));
}

export function Remarks({ id, hint, error }: Pick<Props, "hint" | "error"> & { id?: string }) {
  return (
    <div id={id} className="remarks">
      {error && <p className="error">{error}</p>}
      {hint && (
        <p className="hint">
          <Prose text={hint} />
        </p>
      )}
    </div>
  );
}

export function Labelled({ label, tag, unseen, required, hint, error, children }: Props) {
  const id = useId();
  return (
    <div className="field">
      <div className={unseen ? "unseen" : "field-name"}>
        <label htmlFor={id}>{label}</label>
        {required && <span className="faint">required</span>}
        {tag && <span className="tag">{tag}</span>}
      </div>
      {children({ id, "aria-describedby": `${id}-remarks`, "aria-invalid": Boolean(error) })}
      <Remarks id={`${id}-remarks`} hint={hint} error={error?.replace(/^(?=is |must )/, () => `${label} `)} />
    </div>
  );
}

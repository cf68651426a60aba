import { type ComponentProps, type KeyboardEvent, useState } from "react";
import { useHold } from "./form";

interface Props extends ComponentProps<"input"> {
  name: string;
  /** Why a name cannot be had, if it cannot. */
  objection: (name: string) => string | undefined;
  onRename: (name: string) => void;
}

const commits = ({ key, ctrlKey, metaKey }: KeyboardEvent) =>
  key === "Enter" || ((ctrlKey || metaKey) && key.toLowerCase() === "s");

/** Renames on Enter, on saving or when the focus leaves, because other things refer to the name. */
export function NameInput({ name, objection, onRename, ...rest }: Props) {
  const [typed, setTyped] = useState<string>();
  const error = typed === undefined || typed === name ? undefined : objection(typed);
  useHold(Boolean(error));
  function commit() {
    if (typed === undefined || error) return;
    if (typed !== name) onRename(typed);
    setTyped(undefined);
  }
  return (
    <div className="field">
      <input
        {...rest}
        spellCheck={false}
        aria-invalid={Boolean(error)}
        value={typed ?? name}
        onChange={({ target }) => setTyped(target.value)}
        onBlur={commit}
        onKeyDown={(event) => commits(event) && commit()}
      />
      {error && <p className="error">{error}</p>}
    </div>
  );
}

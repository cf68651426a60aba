import { type ComponentProps, useState } from "react";

interface Props extends ComponentProps<"input"> {
  name: string;
  /** Why a name cannot be had, if it cannot. */
  objection: (name: string) => string | undefined;
  onRename: (name: string) => void;
}

/** Renames on Enter or when the focus leaves, because other things refer to the name. */
export function NameInput({ name, objection, onRename, ...rest }: Props) {
  const [typed, setTyped] = useState<string>();
  const error = typed === undefined || typed === name ? undefined : objection(typed);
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
        onKeyDown={({ key }) => key === "Enter" && commit()}
      />
      {error && <p className="error">{error}</p>}
    </div>
  );
}

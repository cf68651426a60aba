import { useState } from "react";
import { labelOf, schemaAt, summaryOf } from "../forms/schema";
import { useRoles, useSchema } from "../forms/useSchema";
import { STEPS } from "../manifest/graph";
import { matches, SearchBox } from "../ui/filters";
import { KindIcon } from "./kinds";

export const DRAGGED_KIND = "application/x-headrace-step";

const SHELVES = [
  ["input", "Inputs"],
  ["transform", "Transforms"],
  ["output", "Outputs"],
] as const;

export function Palette({ onAdd }: { onAdd: (kind: string) => void }) {
  const roles = useRoles();
  const schema = useSchema("flows");
  const [search, setSearch] = useState("");
  const about = (kind: string) => summaryOf(schemaAt(schema, [...STEPS, 0, kind]))?.replaceAll("`", "");
  const found = Object.keys(roles).filter((kind) =>
    matches(`${kind} ${labelOf(kind)} ${about(kind)}`, search),
  );
  return (
    <aside className="palette" aria-label="Steps to add" data-own-undo>
      <SearchBox label="Find a step" value={search} onChange={({ target }) => setSearch(target.value)} />
      {SHELVES.map(([role, title]) => (
        <section key={role}>
          <h2>{title}</h2>
          {found
            .filter((kind) => roles[kind] === role)
            .map((kind) => (
              <button
                key={kind}
                type="button"
                title={about(kind)}
                draggable
                onDragStart={({ dataTransfer }) => dataTransfer.setData(DRAGGED_KIND, kind)}
                onClick={() => onAdd(kind)}
              >
                <KindIcon kind={kind} role={role} />
                {labelOf(kind)}
              </button>
            ))}
        </section>
      ))}
    </aside>
  );
}

import { useQuery } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { request } from "../api/http";
import { useNamespace } from "../api/resources";
import { linksIn } from "./links";

/** A list of namespaces, or a box to type one in for a user who may not list them. */
export function NamespacePicker({ section }: { section: string }) {
  const current = useNamespace();
  const [, navigate] = useLocation();
  const { data: names = [], isError } = useQuery({
    queryKey: ["namespaces"],
    queryFn: () => request<string[]>("GET", "/namespaces"),
  });
  const open = (name: string) => navigate(linksIn(name || current).list(section));
  return (
    <div className="picker">
      <label htmlFor="namespace">Namespace</label>
      {isError ? (
        <input
          id="namespace"
          key={current}
          defaultValue={current}
          onKeyDown={(event) => event.key === "Enter" && open(event.currentTarget.value.trim())}
        />
      ) : (
        <select id="namespace" value={current} onChange={(event) => open(event.target.value)}>
          {[...new Set([...names, current])].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      )}
    </div>
  );
}

import { Search } from "lucide-react";
import type { ComponentProps } from "react";
import { useSearchParams } from "wouter";

/** A setting kept in the address, so that a link shows what its sender saw. */
export function useParam(name: string, fallback = ""): [string, (value: string) => void] {
  const [params, setParams] = useSearchParams();
  const set = (value: string) => {
    const next = new URLSearchParams(location.search);
    if (value === fallback) next.delete(name);
    else next.set(name, value);
    setParams(next, { replace: true });
  };
  return [params.get(name) ?? fallback, set];
}

export const matches = (text: string, search: string) =>
  text.toLowerCase().includes(search.trim().toLowerCase());

export function SearchBox({ label, ...rest }: { label: string } & ComponentProps<"input">) {
  return (
    <span className="search">
      <Search />
      <input type="search" aria-label={label} placeholder={label} {...rest} />
    </span>
  );
}

/** Narrows a list to one of `options`, kept in the address under `param`. */
export function Filter({ param, options = [] }: { param: string; options?: (string | undefined)[] }) {
  const [value, setValue] = useParam(param);
  const choices = [...new Set([...options, value])].filter(Boolean).sort();
  return (
    <select
      aria-label={`Filter by ${param}`}
      value={value}
      onChange={(event) => setValue(event.target.value)}
    >
      <option value="">All {param}s</option>
      {choices.map((choice) => (
        <option key={choice}>{choice}</option>
      ))}
    </select>
  );
}

import { diff3Merge } from "node-diff3";

const essence = (line: string) => line.replace(/(?<=\S)\s+|["']/g, "");

/**
 * Printing a YAML document evens out its spacing and quotes. This carries the edit from `before` to `after`, both
 * printed, over to the text as its author `wrote` it, so that lines which the edit left alone stay the same.
 */
export function keepSpelling(wrote: string, before: string, after: string): string {
  const lines = (text: string) => text.split(/\r?\n/);
  return diff3Merge(lines(wrote), lines(before), lines(after))
    .flatMap(({ ok, conflict }) => {
      if (!conflict) return ok ?? [];
      const spellings = new Map(conflict.a.map((line) => [essence(line), line]));
      const untouched = new Set(conflict.o);
      return conflict.b.map((line) => (untouched.has(line) ? (spellings.get(essence(line)) ?? line) : line));
    })
    .join(wrote.includes("\r\n") ? "\r\n" : "\n");
}

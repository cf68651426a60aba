/** JSON in which every number keeps its digits. */

import { Exact, exactNumber } from "../manifest/value";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

export function parseJson(text: string): unknown {
  return JSON.parse(text, (_key, value, context?: { source: string }) =>
    typeof value === "number" && context ? exactNumber(context.source) : value,
  );
}

export function printJson(value: unknown, indent?: number): string {
  return JSON.stringify(
    value,
    (_key, item) => (item instanceof Exact ? JSON.rawJSON(item.digits) : item),
    indent,
  );
}

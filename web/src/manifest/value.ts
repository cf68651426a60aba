export type Path = readonly (string | number)[];
export type Fields = Record<string, unknown>;

/** A number that a double would print with other digits. */
export class Exact {
  constructor(readonly digits: string) {}

  toString() {
    return this.digits;
  }
}

export const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$/;

export function exactNumber(digits: string): number | Exact {
  return String(Number(digits)) === digits ? Number(digits) : new Exact(digits);
}

export function isFields(value: unknown): value is Fields {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Exact);
}

export const fieldsOf = (value: unknown): Fields => (isFields(value) ? value : {});
export const itemsOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const textOf = (value: unknown): string => (typeof value === "string" ? value : "");

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce<unknown>((value, key) => {
    if (typeof key === "number") return itemsOf(value)[key];
    return Object.hasOwn(fieldsOf(value), key) ? fieldsOf(value)[key] : undefined;
  }, root);
}

export const startsWith = (path: Path, prefix: Path) => prefix.every((key, index) => path[index] === key);

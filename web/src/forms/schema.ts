/** The part of JSON Schema that the models of Queue and Flow use. */

import type { Role } from "../api/types";

export interface Schema {
  $ref?: string;
  $defs?: Record<string, Schema>;
  anyOf?: Schema[];
  type?: string;
  description?: string;
  default?: unknown;
  examples?: unknown[];
  enum?: string[];
  pattern?: string;
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  "x-role"?: Role;
  "x-language"?: string;
  "x-multiline"?: boolean;
  /** Added by `inline`: leaving the field out means something other than leaving it empty. */
  optional?: boolean;
}

/** The same schema with no references, and with "this or null" as this, `optional`. */
export function inline(schema: Schema, definitions = schema.$defs ?? {}): Schema {
  const { $ref, $defs: _, anyOf, ...own } = schema;
  const inner = (part: Schema) => inline(part, definitions);
  if ($ref) return { ...inner(definitions[$ref.replace("#/$defs/", "")] ?? {}), ...own };
  if (anyOf) {
    const [first = {}, ...others] = anyOf.filter(({ type }) => type !== "null");
    return { ...(others.length === 0 && inner(first)), ...own, optional: true };
  }
  const { items, properties, additionalProperties: values } = own;
  return {
    ...own,
    items: items && inner(items),
    additionalProperties: typeof values === "object" ? inner(values) : undefined,
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([key, part]) => [key, inner(part)])),
  };
}

export function schemaAt(root: Schema, path: readonly (string | number)[]): Schema {
  return path.reduce<Schema>(
    (schema, key) => (typeof key === "number" ? schema.items : schema.properties?.[key]) ?? {},
    root,
  );
}

export const summaryOf = ({ description }: Schema) => description?.split("\n\n")[0];

/** `workersPerPod` as "Workers per pod". */
export function labelOf(key: string): string {
  const words = key.replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
  return words.replace(/\b(url|sql|http)\b|^./g, (part) => part.toUpperCase());
}

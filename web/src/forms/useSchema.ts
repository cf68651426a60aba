import { useMemo } from "react";
import { useModels } from "../api/resources";
import type { Models, Plural } from "../api/types";
import { type Roles, STEPS } from "../manifest/graph";
import { inline, schemaAt } from "./schema";

const inlined: Partial<Models> = {}; // The models hold for as long as the page does.

export function useSchema(plural: Plural) {
  const models = useModels();
  inlined[plural] ??= inline(models[plural]);
  return inlined[plural];
}

/** Every kind of step that the models know, with its role. */
export function useRoles(): Roles {
  const schema = useSchema("flows");
  return useMemo(() => {
    const fields = Object.entries(schemaAt(schema, [...STEPS, 0]).properties ?? {});
    return Object.fromEntries(fields.flatMap(([kind, { "x-role": role }]) => (role ? [[kind, role]] : [])));
  }, [schema]);
}

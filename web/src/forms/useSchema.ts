import { useMemo } from "react";
import { useModels } from "../api/resources";
import type { Plural } from "../api/types";
import { type Roles, STEPS } from "../manifest/graph";
import { inline, schemaAt } from "./schema";

export function useSchema(plural: Plural) {
  const schema = useModels()[plural];
  return useMemo(() => inline(schema), [schema]);
}

/** Every kind of step that the models know, with its role. */
export function useRoles(): Roles {
  const schema = useSchema("flows");
  return useMemo(() => {
    const fields = Object.entries(schemaAt(schema, [...STEPS, 0]).properties ?? {});
    return Object.fromEntries(fields.flatMap(([kind, { "x-role": role }]) => (role ? [[kind, role]] : [])));
  }, [schema]);
}

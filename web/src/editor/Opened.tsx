import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useParams } from "wouter";
import { useManifests } from "../api/resources";
import type { Plural } from "../api/types";
import { toYaml } from "../manifest/yaml";
import { Loaded } from "../ui/states";
import type { Subject } from "./useSaving";

interface Props {
  plural: Plural;
  /** The kind, name and spec that a new one starts with. */
  blank: object;
  children: (subject: Subject) => ReactNode;
}

/** Loads the manifest that the address names, once: from then on the draft is the editor's. */
export function Opened({ plural, blank, children }: Props) {
  const { name } = useParams<{ name?: string }>();
  const manifests = useManifests(plural);
  const fresh = { text: toYaml({ apiVersion: "headrace.dev/v1alpha1", ...blank }), manager: null };
  const query = useQuery({
    queryKey: ["manifest", manifests.key, name],
    queryFn: () => (name ? manifests.load(name) : fresh),
    staleTime: "static",
    gcTime: 0,
  });
  return <Loaded query={query}>{(manifest) => children({ name, manifest })}</Loaded>;
}

/** Queues and Flows, wherever the console keeps them: in the cluster or in a file. */

import { useQuery, useSuspenseQuery } from "@tanstack/react-query";
import { useParams } from "wouter";
import { type Change, edit } from "../manifest/yaml";
import { request, url } from "./http";
import type { Flow, Manifest, Models, Plural, Queue, Session } from "./types";

export const LIVE = 2000;

export const useNamespace = () => useParams<{ namespace: string }>().namespace;

function useConstant<T>(path: string): T {
  return useSuspenseQuery({ queryKey: [path], queryFn: () => request<T>("GET", path), staleTime: "static" })
    .data;
}

export const useSession = () => useConstant<Session>("/session");
export const useModels = () => useConstant<Models>("/models");
export const useOnCluster = () => useSession().file === null;

function useResources<T>(plural: Plural, name?: string) {
  const path = url`/namespaces/${useNamespace()}/${plural}`;
  return useQuery({
    queryKey: [path, name],
    queryFn: ({ signal }) => request<T[]>("GET", path, { query: { name }, signal }),
    refetchInterval: LIVE,
  });
}

export const useQueues = (name?: string) => useResources<Queue>("queues", name);
export const useFlows = (name?: string) => useResources<Flow>("flows", name);

export function useManifests(plural: Plural) {
  const all = url`/namespaces/${useNamespace()}/${plural}`;
  const one = (name: string) => all + url`/${name}`;
  const load = (name: string) => request<Manifest>("GET", one(name));
  /** Refused with the reason `Conflict` unless `base` is still what is stored. */
  const replace = (name: string, text: string, base: string) =>
    request<Manifest>("PUT", one(name), { body: { text, base } });
  return {
    key: all,
    load,
    replace,
    create: (text: string) => request<Manifest>("POST", all, { body: { text } }),
    remove: (name: string) => request<null>("DELETE", one(name)),
    async change(name: string, change: Change) {
      const { text } = await load(name);
      return replace(name, edit(text, change), text);
    },
  };
}

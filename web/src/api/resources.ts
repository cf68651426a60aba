/** Queues and Flows, wherever the console keeps them: in the cluster or in a file. */

import { useQuery } from "@tanstack/react-query";
import { createContext, use } from "react";
import { useParams } from "wouter";
import { type Change, edit } from "../manifest/yaml";
import { request, url } from "./http";
import type { Flow, Manifest, Models, Plural, Queue, Resource, Session } from "./types";

export const LIVE = 2000;

export const useNamespace = () => useParams<{ namespace: string }>().namespace;

/** What holds for as long as the console runs. */
export async function loadSetting() {
  const [session, models] = await Promise.all([
    request<Session>("GET", "/session"),
    request<Models>("GET", "/models"),
  ]);
  return { session, models };
}

type Setting = Awaited<ReturnType<typeof loadSetting>>;

export const SettingContext = createContext<Setting | null>(null);

export const useSession = () => (use(SettingContext) as Setting).session;
export const useModels = () => (use(SettingContext) as Setting).models;
export const useOnCluster = () => useSession().file === null;

function useResources<T>(plural: Plural, name?: string, live = true) {
  const path = url`/namespaces/${useNamespace()}/${plural}`;
  return useQuery({
    queryKey: [path, name],
    queryFn: ({ signal }) => request<T[]>("GET", path, { query: { name }, signal }),
    refetchInterval: live && LIVE,
  });
}

export const useQueues = (name?: string) => useResources<Queue>("queues", name);
export const useFlows = (name?: string) => useResources<Flow>("flows", name);

/** To choose from. They are read once, as a list may be long. */
export const useNames = (plural: Plural) =>
  useResources<Resource>(plural, undefined, false).data?.map(({ name }) => name);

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

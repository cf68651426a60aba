import { url, withQuery } from "../api/http";
import { useNamespace } from "../api/resources";
import type { Plural } from "../api/types";

/** The console's addresses in one namespace. */
export function linksIn(namespace: string) {
  const home = url`/ns/${namespace}`;
  return {
    list: (section: string, query?: Record<string, string>) => withQuery(home + url`/${section}`, query),
    create: (plural: Plural, query?: Record<string, string>) => withQuery(`${home}/new/${plural}`, query),
    queue: (name: string) => home + url`/queues/${name}`,
    editQueue: (name: string) => home + url`/queues/${name}/edit`,
    flow: (name: string) => home + url`/flows/${name}`,
    run: (queue: string, job: string) => withQuery(`${home}/journal/run`, { queue, job }),
  };
}

export const useLinks = () => linksIn(useNamespace());

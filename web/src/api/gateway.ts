/** Jobs, the journal and notifications, from the namespace's gateway. */

import { useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { type Call, type Query, request, url } from "./http";
import { LIVE, useNamespace } from "./resources";

const PAGE = 50;

const useBase = () => url`/namespaces/${useNamespace()}/gateway`;

export function useGateway() {
  const base = useBase();
  return <T>(method: "GET" | "POST", path: string, call?: Call) => request<T>(method, base + path, call);
}

export function useLive<T>(path: string, query: Query = {}, interval: number | false = LIVE) {
  const address = useBase() + path;
  return useQuery({
    queryKey: [address, query],
    queryFn: ({ signal }) => request<T>("GET", address, { query, signal }),
    refetchInterval: interval,
  });
}

interface Page {
  next: string | null;
  /** Why the search's condition could not be applied to some job. */
  whereError?: string | null;
}

/** A long list, read a page at a time. Unless `live` is off, it is refreshed while one page is all there is. */
export function usePages<T>(path: string, field: string, query: Query, live = true) {
  const address = useBase() + path;
  const { data, error, hasNextPage, isFetching, isFetchingNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: [address, "pages", query],
    queryFn: ({ pageParam, signal }) =>
      request<Page & Record<string, T[]>>("GET", address, {
        query: { ...query, limit: PAGE, cursor: pageParam },
        signal,
      }),
    initialPageParam: null as string | null,
    getNextPageParam: (page) => page.next,
    refetchInterval: ({ state }) => live && (state.data?.pages.length ?? 0) <= 1 && LIVE,
    gcTime: 0,
  });
  const rows = data?.pages.flatMap((page) => page[field] ?? []);
  // The gateway searches for a limited time per request, and may find little in it.
  const searching = hasNextPage && !error && (rows?.length ?? 0) < PAGE;
  useEffect(() => {
    if (searching && !isFetching) void fetchNextPage();
  });
  return {
    data: rows,
    error,
    whereError: data?.pages[0]?.whereError,
    busy: searching || isFetchingNextPage,
    more: hasNextPage ? () => fetchNextPage() : undefined,
  };
}

export type Pages<T> = ReturnType<typeof usePages<T>>;

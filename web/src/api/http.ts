import { fieldsOf, textOf } from "../manifest/value";
import { parseJson, printJson } from "./json";

const TOKEN = "headrace.token";

/** Moves the launch token out of the address, so that any address copied from the page is safe to share. */
export function adoptToken(): boolean {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return false;
  localStorage.setItem(TOKEN, token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

export const hasReason = (error: unknown, reason: string) =>
  error instanceof ApiError && error.reason === reason;

export type Query = Record<string, string | number | null | undefined>;

export interface Call {
  query?: Query;
  body?: unknown;
  signal?: AbortSignal;
}

/** A tag for addresses, which encodes every value put into them. */
export function url(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}

export async function request<T>(
  method: string,
  path: string,
  { query, body, signal }: Call = {},
): Promise<T> {
  const response = await fetch(withQuery(`/api${path}`, query), {
    method,
    signal,
    headers: { Authorization: `Bearer ${localStorage.getItem(TOKEN)}`, "Content-Type": "application/json" },
    body: body === undefined ? null : printJson(body),
  }).catch(() => {
    throw new ApiError(0, "ConsoleGone", "The console's program does not answer.");
  });
  const text = await response.text();
  if (response.ok) return (text ? parseJson(text) : null) as T;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const problem = isJson ? fieldsOf(parseJson(text)) : { message: text };
  throw new ApiError(response.status, textOf(problem.reason), textOf(problem.message));
}

import { printJson } from "../api/json";
import { Blank } from "./Badge";

const numbers = new Intl.NumberFormat("en");
const relative = new Intl.RelativeTimeFormat("en", { style: "short" });
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const UNITS = [
  ["day", 86400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;
const PREVIEW = 200;

export const digits = (count: number) => numbers.format(count);
export const counted = (count: number, noun: string) => `${digits(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalized = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);
export const fullTime = (time: string) => absolute.format(new Date(time));

function fromNow(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  return unit ? relative.format(Math.round(seconds / length), unit).replace(".", "") : "just now";
}

export function elapsed(from: string, to: string): string {
  const milliseconds = Date.parse(to) - Date.parse(from);
  if (milliseconds < 1000) return milliseconds < 1 ? "< 1 ms" : `${milliseconds} ms`;
  const seconds = Math.round(milliseconds / 1000);
  return seconds < 60
    ? `${(milliseconds / 1000).toFixed(1)} s`
    : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export function Time({ at }: { at: string | null | undefined }) {
  if (!at) return <Blank />;
  return (
    <time dateTime={at} title={fullTime(at)}>
      {fromNow(at)}
    </time>
  );
}

/** A count; one of things gone wrong stands out unless it is zero. */
export function Count({ of, bad }: { of: number | undefined; bad?: boolean }) {
  if (of === undefined) return <Blank />;
  return <span className={of === 0 ? "faint" : bad ? "alarming" : undefined}>{digits(of)}</span>;
}

export const preview = (value: unknown) => printJson(value ?? null).slice(0, PREVIEW);

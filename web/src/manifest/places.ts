/** Where steps lie on the canvas. Only a flow whose steps were moved by hand carries the annotation. */

import { type Document, isMap } from "yaml";
import { textOf, valueAt } from "./value";
import { put } from "./yaml";

const ANNOTATIONS = ["metadata", "annotations"];
const LAYOUT = [...ANNOTATIONS, "headrace.dev/layout"];

export interface Point {
  x: number;
  y: number;
}
export type Places = Map<string, Point>;

export function pinnedIn(manifest: unknown): Places {
  const entries = textOf(valueAt(manifest, LAYOUT)).matchAll(/(\S+)=(-?\d+),(-?\d+)/g);
  return new Map(Array.from(entries, ([, name = "", x, y]) => [name, { x: Number(x), y: Number(y) }]));
}

/** Pinning nothing returns the flow to automatic layout. */
export function pin(document: Document, places: Places): void {
  if (places.size === 0 && !document.hasIn(LAYOUT)) return;
  const text = Array.from(places, ([name, { x, y }]) => `${name}=${Math.round(x)},${Math.round(y)}`).join(
    " ",
  );
  put(document, LAYOUT, text || undefined);
  const annotations = document.getIn(ANNOTATIONS, true);
  if (isMap(annotations) && annotations.items.length === 0) document.deleteIn(ANNOTATIONS);
}

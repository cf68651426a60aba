/** A manifest is held as YAML text. Every edit goes from text to text, and leaves the rest as it was written. */

import {
  Document,
  isAlias,
  isCollection,
  isMap,
  isScalar,
  isSeq,
  type Pair,
  parseDocument,
  type ScalarTag,
  type Tags,
  YAMLMap,
} from "yaml";
import { keepSpelling } from "./spelling";
import { Exact, exactNumber, type Fields, NUMBER, type Path, valueAt } from "./value";

const exactNumbers: ScalarTag = {
  tag: "tag:yaml.org,2002:float",
  default: true,
  test: NUMBER,
  identify: (value) => value instanceof Exact,
  resolve: exactNumber,
  stringify: ({ value }) => String(value),
};

/** YAML as kubectl reads it: version 1.1, in which dates and times of day stay text. */
const dialect = {
  version: "1.1",
  aliasDuplicateObjects: false,
  customTags: (tags: Tags) => [
    exactNumbers,
    ...tags.filter(
      (tag) => typeof tag !== "string" && !tag.tag.endsWith("timestamp") && tag.format !== "TIME",
    ),
  ],
  compat: "yaml-1.1",
} as const;

const style = { lineWidth: 0, flowCollectionPadding: false };

export const parse = (text: string): Document => parseDocument(text, dialect);

export const toYaml = (value: unknown): string => new Document(value, dialect).toString(style);

export type Reading = { value: unknown; error?: string };

export function read(text: string): Reading {
  const document = parse(text);
  try {
    const [error] = document.errors;
    if (error) throw error;
    return { value: document.toJS() };
  } catch (error) {
    return { value: undefined, error: (error as Error).message.replace(/:?\n.*/s, "") };
  }
}

export type Change = (document: Document) => void;

export function edit(text: string, change: Change): string {
  const habits = {
    ...style,
    indent: /^\w+:.*\n( +)\w/m.exec(text)?.[1]?.length ?? 2,
    indentSeq: !/^( *)\w+:\s*\n(\s*#.*\n)*\1- /m.test(text),
  };
  const document = parse(text);
  const before = document.toString(habits);
  change(document);
  const after = document.toString(habits);
  if (after === before) return text;
  if (before === text) return after;
  const respelled = keepSpelling(text, before, after);
  const check = parse(respelled);
  return check.errors.length === 0 && check.toString(habits) === after ? respelled : after;
}

const isMerge = ({ key }: Pair) => isScalar(key) && typeof key.value === "symbol";

/** What `<<` brings into a map. */
function inherited(document: Document, map: unknown): Fields {
  if (!isMap(map) || !map.items.some(isMerge)) return {};
  return Object.assign(new YAMLMap(), { items: map.items.filter(isMerge) }).toJS(document);
}

/** An edit beneath an alias or an inherited key must not reach the anchor's other users, so it gets a copy. */
function unshare(document: Document, path: Path): void {
  for (const [depth, key] of path.entries()) {
    const above = path.slice(0, depth);
    const node = document.getIn([...above, key], true);
    const shared = isAlias(node)
      ? node.toJS(document)
      : node === undefined && valueAt(inherited(document, document.getIn(above, true)), [key]);
    if (shared) document.setIn([...above, key], document.createNode(shared));
  }
}

/** A map can be rid of an inherited key only if it spells out the others in the place of its `<<`. */
function disinherit(document: Document, map: unknown, key: unknown): void {
  const fields = inherited(document, map);
  if (!isMap(map) || !Object.hasOwn(fields, String(key))) return;
  const missing = Object.entries(fields).filter(([name]) => !map.has(name));
  const place = map.items.findIndex(isMerge);
  map.items = map.items.filter((pair) => !isMerge(pair));
  map.items.splice(place, 0, ...missing.map(([name, value]) => document.createPair(name, value)));
}

/** Sets the value at a path, making its parents; `undefined` removes it. */
export function put(document: Document, path: Path, value: unknown): void {
  const parentPath = path.slice(0, -1);
  unshare(document, parentPath);
  const parent = document.getIn(parentPath, true);
  const key = path.at(-1);
  if (!isCollection(parent)) {
    if (value === undefined) return;
    const made = typeof key === "number" ? [value] : { [String(key)]: value };
    if (parentPath.length === 0) document.contents = document.createNode(made);
    else put(document, parentPath, made);
    return;
  }
  if (value === undefined) {
    disinherit(document, parent, key);
    parent.delete(key);
    parent.flow ||= parent.items.length === 0; // Else an unindented list would leave a `[]` that is not YAML.
    return;
  }
  const old = parent.get(key, true);
  const node = document.createNode(value);
  if (isScalar(old) && isScalar(node)) {
    const sameForm = typeof old.value === typeof value && !String(value).includes("\n");
    if (sameForm && old.type?.startsWith("QUOTE")) node.type = old.type;
  }
  if (isCollection(old) && isCollection(node) && old.items.length > 0) node.flow = old.flow;
  if (isScalar(old) || isCollection(old)) {
    Object.assign(node, { comment: old.comment, commentBefore: old.commentBefore, anchor: old.anchor });
  }
  if (parent.items.length === 0) parent.flow = false;
  if (isSeq(parent)) parent.set(key, node);
  else parent.set(parent.has(key) ? key : document.createNode(key), node);
}

/** Renames a key where it stands, with its comments. */
export function renameKey(document: Document, path: Path, from: string, to: string): void {
  unshare(document, path);
  const map = document.getIn(path, true);
  disinherit(document, map, from);
  const key = isMap(map) && map.items.find((pair) => String(pair.key) === from)?.key;
  if (isScalar(key)) key.value = to;
}

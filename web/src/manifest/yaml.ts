/** A manifest is held as YAML text. Every edit goes from text to text, and leaves the rest as it was written. */

import {
  Document,
  isAlias,
  isCollection,
  isMap,
  isScalar,
  isSeq,
  parseDocument,
  type ScalarTag,
  type Tags,
} from "yaml";
import { keepSpelling } from "./spelling";
import { Exact, exactNumber, NUMBER, type Path } from "./value";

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

/** An edit beneath an alias must not reach the anchor's other users, so the alias becomes a copy. */
function expandAliases(document: Document, path: Path): void {
  for (let depth = 1; depth <= path.length; depth++) {
    const node = document.getIn(path.slice(0, depth), true);
    if (isAlias(node)) document.setIn(path.slice(0, depth), document.createNode(node.toJS(document)));
  }
}

/** Sets the value at a path, making its parents; `undefined` removes it. */
export function put(document: Document, path: Path, value: unknown): void {
  const parentPath = path.slice(0, -1);
  expandAliases(document, parentPath);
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
  expandAliases(document, path);
  const map = document.getIn(path, true);
  const key = isMap(map) && map.items.find((pair) => String(pair.key) === from)?.key;
  if (isScalar(key)) key.value = to;
}

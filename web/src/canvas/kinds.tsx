import {
  Box,
  Boxes,
  Braces,
  CloudDownload,
  Code,
  CopyMinus,
  Database,
  DatabaseZap,
  FileInput,
  FileOutput,
  Funnel,
  Globe,
  HardDriveDownload,
  Hourglass,
  List,
  type LucideIcon,
  Mail,
  Merge,
  PencilLine,
  Rows3,
  ScrollText,
  Send,
  Sigma,
  Split,
} from "lucide-react";
import type { Step } from "../manifest/graph";
import { isFields } from "../manifest/value";

const ICONS: Record<string, LucideIcon> = {
  values: List,
  readFile: FileInput,
  readSql: Database,
  readHttp: CloudDownload,
  filter: Funnel,
  map: Braces,
  set: PencilLine,
  flatten: Rows3,
  split: Split,
  batch: Boxes,
  aggregate: Sigma,
  join: Merge,
  dedupe: CopyMinus,
  wait: Hourglass,
  python: Code,
  sql: DatabaseZap,
  http: Globe,
  writeSql: HardDriveDownload,
  writeFile: FileOutput,
  publish: Send,
  email: Mail,
  log: ScrollText,
};

/** The settings that say most about a step, best first. */
const TELLING = [
  "when",
  "path",
  "table",
  "queue",
  "flow",
  "query",
  "url",
  "to",
  "text",
  "fields",
  "key",
  "explode",
  "left",
  "duration",
  "size",
  "function",
  "connection",
  "items",
];

export function KindIcon({ kind, role }: Pick<Step, "kind" | "role">) {
  const Icon = ICONS[kind] ?? Box;
  return (
    <span className={`kind-icon ${role}`}>
      <Icon />
    </span>
  );
}

export function gistOf({ settings }: Step): string {
  const value = TELLING.map((key) => settings[key]).find(Boolean) ?? "";
  if (Array.isArray(value)) return value.some(isFields) ? `${value.length} items` : value.join(", ");
  return isFields(value) ? Object.keys(value).join(", ") : String(value);
}

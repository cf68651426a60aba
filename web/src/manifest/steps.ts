/** Edits of a flow's graph. Since a step reads the one above it by default, each ends by mending `from`. */

import { type Document, isMap, isSeq } from "yaml";
import { freeName, JOB, joinSource, type Roles, STEPS, type Step, splitSource, stepsOf } from "./graph";
import { type Places, pin, pinnedIn } from "./places";
import { type Fields, itemsOf, valueAt } from "./value";
import { put } from "./yaml";

const same = (some: string[], others: string[] | undefined) => String(some) === String(others);

function renamed(source: string, names: Map<string, string>): string {
  const [step, port] = splitSource(source);
  return joinSource(names.get(step) ?? step, port);
}

export class GraphEdit {
  private readonly steps: Step[];
  private readonly wanted: Map<string, string[]>;

  constructor(
    private readonly document: Document,
    private readonly roles: Roles,
  ) {
    this.steps = stepsOf(document.toJS(), roles);
    this.wanted = new Map(this.steps.map(({ name, sources }) => [name, sources]));
  }

  /** Appends steps under names that are free, and returns those. Links among the steps are kept. */
  add(entries: Fields[]): string[] {
    const taken = new Set([JOB, ...this.wanted.keys()]);
    const added = stepsOf({ spec: { steps: entries } }, this.roles);
    const names = new Map<string, string>();
    for (const step of added) {
      names.set(step.name, freeName(step.name, taken));
      taken.add(names.get(step.name) as string);
    }
    for (const { index, name, sources } of added) {
      const { name: _name, from: _from, ...rest } = entries[index] as Fields;
      const fresh = names.get(name) as string;
      const linked = sources.map((source) => renamed(source, names));
      put(this.document, [...STEPS, this.steps.length + index], { name: fresh, ...rest });
      this.wanted.set(
        fresh,
        linked.filter((source) => taken.has(splitSource(source)[0])),
      );
    }
    return [...names.values()];
  }

  connect(source: string, name: string): void {
    const step = this.steps.find((other) => other.name === name);
    const runsOncePerJob = step?.role === "input" && !step.written;
    const kept = runsOncePerJob ? [] : (this.wanted.get(name) ?? []);
    if (!kept.includes(source)) this.wanted.set(name, [...kept, source]);
  }

  disconnect(source: string, name: string): void {
    this.setSources(name, this.wanted.get(name)?.filter((other) => other !== source) ?? []);
  }

  setSources(name: string, sources: string[]): void {
    this.wanted.set(name, sources);
  }

  /** What read a removed step's output reads that step's sources instead. */
  remove(names: string[]): void {
    for (const gone of names) {
      const bridge = this.wanted.get(gone) ?? [];
      this.wanted.delete(gone);
      for (const [name, sources] of this.wanted) {
        if (!sources.some((source) => splitSource(source)[0] === gone)) continue;
        const bridged = sources.flatMap((source) => (source === gone ? bridge : [source]));
        this.wanted.set(name, [...new Set(bridged.filter((source) => splitSource(source)[0] !== gone))]);
      }
    }
    for (const { name, index } of this.steps.toReversed()) {
      if (names.includes(name)) put(this.document, [...STEPS, index], undefined);
    }
    const places = pinnedIn(this.document.toJS());
    this.pin(new Map([...places].filter(([name]) => !names.includes(name))));
  }

  rename({ index, name: old }: Step, name: string): void {
    const names = new Map([[old, name]]);
    const manifest = this.document.toJS();
    put(this.document, [...STEPS, index, "name"], name);
    for (const [reader, sources] of [...this.wanted]) {
      this.wanted.set(
        renamed(reader, names),
        sources.map((source) => renamed(source, names)),
      );
    }
    for (const notification of itemsOf(valueAt(manifest, ["spec", "notify"])).keys()) {
      const attach = ["spec", "notify", notification, "email", "attach"];
      const place = itemsOf(valueAt(manifest, attach)).indexOf(old);
      if (place >= 0) put(this.document, [...attach, place], name);
    }
    this.pin(new Map(Array.from(pinnedIn(manifest), ([step, at]) => [renamed(step, names), at])));
  }

  pin(places: Places): void {
    pin(this.document, places);
  }

  /** Writes `from` wherever a step would otherwise read something other than it should. */
  finish(): void {
    for (const step of stepsOf(this.document.toJS(), this.roles)) {
      const given = this.wanted.get(step.name) ?? step.sources;
      const sources = given.length === 0 && step.role === "input" ? [JOB] : given;
      if (same(sources, step.sources)) continue;
      this.writeFrom(step, same(sources, [step.implied]) ? undefined : sources);
    }
  }

  private writeFrom({ index, written }: Step, sources: string[] | undefined): void {
    put(this.document, [...STEPS, index, "from"], sources);
    const entry = this.document.getIn([...STEPS, index], true);
    const list = isMap(entry) && entry.get("from", true);
    if (!isMap(entry) || !isSeq(list)) return;
    list.flow ??= true;
    if (!written) entry.items.splice(1, 0, ...entry.items.splice(-1));
  }
}

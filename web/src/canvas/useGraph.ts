import { useMemo, useState } from "react";
import type { Draft } from "../editor/useDraft";
import { useRoles } from "../forms/useSchema";
import { JOB, STEPS, stepsOf } from "../manifest/graph";
import { type Places, type Point, pin, pinnedIn } from "../manifest/places";
import { GraphEdit } from "../manifest/steps";
import { type Fields, fieldsOf, isFields, itemsOf, valueAt } from "../manifest/value";
import { read, toYaml } from "../manifest/yaml";
import { layOut, type Shape } from "./layout";

/** A draft as steps with places, what is selected among them, and all that can be done to them. */
export function useGraph(draft: Draft) {
  const roles = useRoles();
  const steps = useMemo(() => stepsOf(draft.value, roles), [draft.value, roles]);
  // As text, so that typing in a step's form does not lay the graph out again.
  const outline = JSON.stringify([
    steps.map(({ name, sources }) => [name, sources]),
    [...pinnedIn(draft.value)],
  ]);
  const places = useMemo(() => {
    const [shape, pinned]: [Shape, [string, Point][]] = JSON.parse(outline);
    return layOut(shape, new Map(pinned));
  }, [outline]);
  const [selected, select] = useState<string[]>([]);
  const [laidOut, setLaidOut] = useState(0);
  const chosen = steps.filter(({ name }) => selected.includes(name));

  function edit(work: (edit: GraphEdit) => void) {
    draft.change((document) => {
      const graph = new GraphEdit(document, roles);
      work(graph);
      graph.finish();
    });
  }

  function add(entries: Fields[], at?: Point): string {
    let names: string[] = [];
    edit((graph) => {
      names = graph.add(entries);
      if (at) graph.pin(new Map(places).set(names[0] as string, at));
    });
    select(names);
    if (!at) setLaidOut(laidOut + 1);
    return names[0] ?? JOB;
  }

  return {
    steps,
    places,
    /** Counts the times that steps were added at places which the user did not choose. */
    laidOut,
    selected,
    select,
    edit,
    /** Adds a step that reads the selected one, or the last. Returns its name. */
    append(kind: string) {
      const source = roles[kind] === "input" ? JOB : ((chosen.at(-1) ?? steps.at(-1))?.name ?? JOB);
      return add([{ name: kind, from: [source], [kind]: {} }]);
    },
    drop: (kind: string, at: Point) =>
      add([{ name: kind, from: steps.length > 0 ? [] : [JOB], [kind]: {} }], at),
    move: (moved: Places) => draft.change((document) => pin(document, new Map([...places, ...moved]))),
    tidy: () => draft.change((document) => pin(document, new Map())),
    /** The selected steps as YAML, each with its sources spelled out. */
    copy(): string | undefined {
      const entries = chosen.map(({ index, name, sources }) => ({
        name,
        from: sources,
        ...fieldsOf(valueAt(draft.value, [...STEPS, index])),
      }));
      return entries.length > 0 ? toYaml(entries) : undefined;
    },
    paste(text: string) {
      const entries = itemsOf(read(text).value).filter(isFields);
      if (entries.length > 0) add(entries);
    },
  };
}

export type Graph = ReturnType<typeof useGraph>;

import { expect, test } from "vitest";
import { downstreamOf, type Roles, type Step, stepsOf } from "./graph";
import { GraphEdit } from "./steps";
import { edit, read } from "./yaml";

const ROLES: Roles = { values: "input", filter: "transform", log: "output" };

const FLOW = `metadata:
  name: orders
spec:
  steps:
    - name: paid # only these
      filter: {when: message.paid}
    - name: tell
      log: {text: paid}
    - name: again
      log: {text: again}
    - name: unpaid
      from: [paid.else]
      log: {text: unpaid}
`;

const stepsIn = (text: string) => stepsOf(read(text).value, ROLES);
const wiringOf = (text: string) =>
  Object.fromEntries(stepsIn(text).map(({ name, sources }) => [name, sources]));

function changed(text: string, work: (graph: GraphEdit) => void): string {
  return edit(text, (document) => {
    const graph = new GraphEdit(document, ROLES);
    work(graph);
    graph.finish();
  });
}

test("a link that is made and cut again leaves no trace", () => {
  const linked = changed(FLOW, (graph) => graph.connect("paid.errors", "again"));
  expect(linked).toBe(FLOW.replace("name: again\n", "name: again\n      from: [tell, paid.errors]\n"));
  expect(changed(linked, (graph) => graph.disconnect("paid.errors", "again"))).toBe(FLOW);
});

test("removing a step closes the gap, and cuts what read its side ports", () => {
  expect(wiringOf(changed(FLOW, (graph) => graph.remove(["tell", "paid"])))).toEqual({
    again: ["job"],
    unpaid: [],
  });
});

test("renaming a step follows it into `from` and keeps its comment", () => {
  const renamed = changed(FLOW, (graph) => graph.rename(stepsIn(FLOW)[0] as Step, "settled"));
  expect(renamed).toBe(FLOW.replace("name: paid", "name: settled").replace("paid.else", "settled.else"));
});

test("pasted steps get free names and read each other", () => {
  const copies = [
    { name: "paid", from: ["job"], filter: {} },
    { name: "unpaid", from: ["paid.else", "elsewhere"], log: {} },
  ];
  expect(wiringOf(changed(FLOW, (graph) => graph.add(copies)))).toEqual({
    ...wiringOf(FLOW),
    "paid-2": ["job"],
    "unpaid-2": ["paid-2.else"],
  });
});

test("an input runs once per job until it is linked, and again once it is cut", () => {
  const added = changed(FLOW, (graph) => graph.add([{ name: "rows", from: [], values: {} }]));
  const linked = changed(added, (graph) => graph.connect("tell", "rows"));
  expect([wiringOf(added).rows, wiringOf(linked).rows]).toEqual([["job"], ["tell"]]);
  expect(changed(linked, (graph) => graph.disconnect("tell", "rows"))).toBe(added);
});

test("removing any step leaves the links that did not touch it", () => {
  for (const { name } of stepsIn(FLOW)) {
    const after = wiringOf(changed(FLOW, (graph) => graph.remove([name])));
    const apart = stepsIn(FLOW).filter(
      (step) => step.name !== name && !String(step.sources).startsWith(name),
    );
    expect(apart.map((step) => after[step.name])).toEqual(apart.map(({ sources }) => sources));
  }
});

test("downstream is all that a step's messages reach", () => {
  expect(downstreamOf("tell", stepsIn(FLOW))).toEqual(new Set(["tell", "again"]));
});

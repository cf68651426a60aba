import { expect, test } from "vitest";
import { type Roles, stepsOf } from "./graph";
import { GraphEdit } from "./steps";
import { edit, put, read } from "./yaml";

const ROLES: Roles = { values: "input", readFile: "input", readSql: "input", readHttp: "input" };

const files = import.meta.glob<string>("../../../examples/*/*.yaml", {
  query: "?raw",
  import: "default",
  eager: true,
});
const flows = Object.entries(files).flatMap(([file, text]) =>
  text.split(/^---\n/m).flatMap((flow) => (flow.includes("kind: Flow") ? [{ file, flow }] : [])),
);

test.each(flows)("a new field adds one line to a flow of $file", ({ flow }) => {
  expect(
    edit(flow, (document) => put(document, ["spec", "active"], false)).replace("  active: false\n", ""),
  ).toBe(flow);
});

test.each(flows)("a step of $file that is renamed and renamed back leaves the same flow", ({ flow }) => {
  const rename = (text: string, index: number, name: string) =>
    edit(text, (document) => {
      const graph = new GraphEdit(document, ROLES);
      const step = stepsOf(document.toJS(), ROLES)[index];
      if (step) graph.rename(step, name);
      graph.finish();
    });
  for (const { index, name } of stepsOf(read(flow).value, ROLES)) {
    const renamed = rename(flow, index, "other");
    expect(renamed).toContain("name: other");
    expect(read(rename(renamed, index, name))).toEqual(read(flow));
  }
});

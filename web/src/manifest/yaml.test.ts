import { expect, test } from "vitest";
import type { Path } from "./value";
import { edit, put, read, renameKey, toYaml } from "./yaml";

const set = (text: string, path: Path, value: unknown) =>
  edit(text, (document) => put(document, path, value));

const BY_HAND = `# Orders
spec:
    queue:   orders      # aligned
    timeout: '1h'        # with this
    parameters: { id: 12345678901234567890, vat: 0.190, at: 12:30, day: 2027-01-31 }

    note: >
        folded
        text
    steps:
        - name: paid
          filter: {when: "message.paid"}
`;

test("an edit changes its own line and no other", () => {
  expect(set(BY_HAND, ["spec", "steps", 0, "filter", "when"], "true")).toBe(
    BY_HAND.replace("message.paid", "true"),
  );
  expect(set(BY_HAND, ["spec", "timeout"], "2h")).toBe(BY_HAND.replace("'1h'        #", "'2h' #"));
});

test("an edit that changes nothing returns the same text", () => {
  expect(set(BY_HAND, ["spec", "queue"], "orders")).toBe(BY_HAND);
  expect(set(BY_HAND, ["spec", "restart", "attempts"], undefined)).toBe(BY_HAND);
});

test("numbers and times keep their digits on an edited line", () => {
  expect(set(BY_HAND, ["spec", "parameters", "more"], 1)).toContain(
    '{id: 12345678901234567890, vat: 0.190, at: "12:30", day: "2027-01-31", more: 1}',
  );
});

test("the last item of an unindented list can be removed", () => {
  expect(read(set("a:\n  b:\n  # why\n  - 1\n", ["a", "b", 0], undefined)).value).toEqual({ a: { b: [] } });
});

test("line ends stay as they were", () => {
  expect(set("a: 1\r\nb: 2\r\n", ["b"], 3)).toBe("a: 1\r\nb: 3\r\n");
});

test.each(["no", "on", "y", "010", "1e3", "1_000", "null", "~", "", "{{message.id}}", "a: b", "a\nb"])(
  "the text %j stays text, as a value and as a key",
  (text) => {
    expect(read(set("a: {}\n", ["a", text], text)).value).toEqual({ a: { [text]: text } });
    expect(read(edit("a: 1\n", (document) => renameKey(document, [], "a", text))).value).toEqual({
      [text]: 1,
    });
  },
);

test("a number is printed with the digits that were read", () => {
  const text = "- 9007199254740993\n- 0.1000000000000000055\n- 1.0\n- 7\n";
  expect(toYaml(read(text).value)).toBe(text);
});

test("an edit beneath an alias leaves the anchor alone", () => {
  const edited = set("a: &shared {p: 1, q: 2}\nb: *shared\n", ["b", "p"], 3);
  expect(read(edited).value).toEqual({ a: { p: 1, q: 2 }, b: { p: 3, q: 2 } });
});

const MERGED = "a: &base {p: {x: 1, z: 2}, q: 3, r: 4}\nb:\n  <<: *base\n  r: 5\n";
const BASE = { p: { x: 1, z: 2 }, q: 3, r: 4 };

test.each([
  [["p", "x"], 9, { p: { x: 9, z: 2 }, q: 3, r: 5 }],
  [["p", "x"], undefined, { p: { z: 2 }, q: 3, r: 5 }],
  [["q"], 9, { p: BASE.p, q: 9, r: 5 }],
  [["q"], undefined, { p: BASE.p, r: 5 }],
  [["r"], undefined, { p: BASE.p, q: 3 }],
])("under a merge key, setting %j to %j changes nothing else", (path, value, b) => {
  expect(read(set(MERGED, ["b", ...path], value)).value).toEqual({ a: BASE, b });
});

test("a merge key stays unless one of its keys must go", () => {
  expect(set(MERGED, ["b", "p", "x"], 9)).toContain("<<: *base");
  const renamed = edit(MERGED, (document) => renameKey(document, ["b"], "q", "s"));
  expect(read(renamed).value).toEqual({ a: BASE, b: { p: BASE.p, s: 3, r: 5 } });
});

test("text that is not YAML says where", () => {
  expect(read("a: 1\nb: [").error).toContain("line 2");
});

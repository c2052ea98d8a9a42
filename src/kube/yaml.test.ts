import fc from "fast-check";
import { load, YAML11_SCHEMA } from "js-yaml";
import { describe, expect, test } from "vitest";
import { seeded } from "../../test/support/seeded.ts";
import { decodeText, formatYaml, parseYaml, parseYamlDocuments } from "./yaml.ts";

describe("reading as kubectl does", () => {
  test.each([
    ["on", true],
    ["no", false],
    ["y", true],
    ["0644", 420],
    ["0o644", 420],
    ["0x1F", 31],
    ["1_000", 1000],
    ["089", 89],
    ["1e3", 1000],
    [".5", 0.5],
    ["12:30", "12:30"],
    ["2026-01-02", "2026-01-02"],
    ["=", "="],
    ["~", null],
    ["'on'", "on"],
    ["1.2.3", "1.2.3"],
  ])("%s is %j", (text, value) => expect(parseYaml(`k: ${text}`)).toEqual({ k: value }));

  test("merge keys and anchors give separate copies, and the last of two equal keys wins", () => {
    const value = parseYaml("a: &x {p: {q: 1}, r: 2}\nb: {<<: *x, r: 3}\nc: 1\nc: 2");
    expect(value).toEqual({ a: { p: { q: 1 }, r: 2 }, b: { p: { q: 1 }, r: 3 }, c: 2 });
    expect(value.a.p).not.toBe(value.b.p);
  });

  test.each([
    ["UTF-8 with a BOM", Buffer.from("\ufeffa: é\r\n")],
    ["UTF-16LE", Buffer.from("\ufeffa: é\r\n", "utf16le")],
    ["UTF-16BE", Buffer.from("\ufeffa: é\r\n", "utf16le").swap16()],
  ])("%s", (_, bytes) => expect(parseYaml(decodeText(bytes))).toEqual({ a: "é" }));

  test("a path leads to its line, or to that of its nearest ancestor", () => {
    const [, , document] = parseYamlDocuments("a: 1\n---\n---\nspec:\n  list:\n    - x: 1\n    - x: 2\n      z: 3\n");
    expect(document.lineOf(["spec", "list", 1, "z"])).toBe(8);
    expect(document.lineOf(["spec", "list", 1, "missing"])).toBe(7);
    expect(document.lineOf([])).toBe(4);
  });

  test("bad syntax has a line", () => {
    expect(() => parseYaml("a: 1\nb: [\n")).toThrow(expect.objectContaining({ line: 3 }));
  });

  test("exploding aliases and deep nesting are refused", () => {
    const levels = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`);
    expect(() => parseYaml(`a0: &a0 x\n${levels.join("\n")}`)).toThrow(/aliases expand/);
    expect(() => parseYaml("[".repeat(5000))).toThrow(/depth/i);
  });
});

test("written text reads back the same here, and under YAML 1.1 and 1.2", () => {
  const awkward = fc.oneof(
    fc.string(),
    fc.stringMatching(/^[-+0-9_.:eExXobB]{1,6}$/),
    fc.constantFrom("0e12", "on", "N", "~", "0644", "12:30", "=", "<<", " a\n b\n"),
  );
  fc.assert(
    fc.property(awkward, (text) => {
      const written = formatYaml({ k: text });
      expect([parseYaml(written), load(written), load(written, { schema: YAML11_SCHEMA })]).toEqual(
        Array(3).fill({ k: text }),
      );
    }),
    seeded(3000),
  );
});

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { configText, meaning } from "../../../../test/support/fluentd/configs.ts";
import { ConfigError } from "./errors.ts";
import { parseConfig } from "./parse.ts";
import { printConfig } from "./print.ts";
import { section } from "./tree.ts";

function errorOf(text) {
  try {
    parseConfig(text);
  } catch (error) {
    if (error instanceof ConfigError) return error;
    throw error;
  }
}

describe("values", () => {
  test.each([
    ["a b  ", "a b"],
    ["a #b", "a"],
    ["/a #b/", "/a"],
    ["a#b", "a#b"],
    ["# c", "# c"],
    ["", ""],
    ['a "b"', 'a "b"'],
    [String.raw`'a\'\\\d #{x}' # c`, String.raw`a'\\d #{x}`],
    [String.raw`"a\tb\"\#{x}"`, 'a\tb"#{x}'],
    ['"a\n  b"', "a\n  b"],
    ['"a\\\n  b"', "a  b"],
    ['{"a": [1.0, "b c"], # note\n "z": 12345678901234567890}', '{"a":[1.0,"b c"],"z":12345678901234567890}'],
    ["${record['a']}", "${record['a']}"],
  ])("%j is %j", (written, text) => {
    const { value } = parseConfig(`k ${written}\n`).parameters.get("k");
    expect(value.text).toBe(text);
    expect(value.form).not.toBe("ruby");
  });

  test.each([`"#{ENV["A"]}"`, `"#{{ a: '}' }[:a]}"`, `"#{a.sub(/"/, "#{b}")}"`, `["#{ENV["A"]}"]`])(
    "%s is Ruby, and is printed as it stands",
    (written) => {
      const root = parseConfig(`k ${written}\n`);
      expect(root.parameters.get("k").value.form).toBe("ruby");
      expect(printConfig(root)).toBe(`k ${written}\n`);
    },
  );

  test("a repeated key keeps its first place and its last value", () => {
    expect(printConfig(parseConfig("b 1\r\na 2\r\nb 3"))).toBe("b 3\na 2\n");
  });
});

test.each([
  ["<a></a>", "more text after a tag", 3],
  ["<a>\n</b>", "ends the wrong section", 4],
  ["</a>", "ends no section", 0],
  ["<a>\n<b>\n</b>", "never ends", 0],
  ["<a b\n", "is not closed", 0],
  ["\uFEFF<a>\n</a>", "byte order mark", 0],
  ['k "\\d"', "no escape", 3],
  ['k "a\n\nb"', "never closed", 2],
  ["k 'a\nb'", "never closed", 2],
  ['k "a" b', "more text after a value", 6],
  ['k "#{a"', "never closed", 3],
  ["k [a-z]+", "must be JSON", 2],
  ["k [1,]", "must be JSON", 2],
  ["<match>\n@nope 1\n</match>", "not a parameter of Fluentd's own", 8],
])("%j is refused: %s", (text, problem, at) => {
  expect(errorOf(text)).toMatchObject({ at, message: expect.stringContaining(problem) });
});

test.each([
  ["deep sections", "<a>\n".repeat(200_000), "nest deeper"],
  ["many sections", "<a>\n</a>\n".repeat(100_000), "more than 5000 sections"],
  ["deep JSON", `k ${"[".repeat(1_000_000)}`, "must be JSON"],
  ["deep Ruby", `k "${'#{"'.repeat(300_000)}`, "never closed"],
])("%s are refused", (_, text, problem) => {
  expect(errorOf(text).message).toContain(problem);
});

test("parse, print, parse changes nothing", () => {
  let valid = 0;
  const property = fc.property(configText, (text) => {
    if (errorOf(text)) return;
    valid += 1;
    const first = parseConfig(text);
    const second = parseConfig(printConfig(first));
    expect(meaning(second)).toEqual(meaning(first));
    expect(printConfig(second)).toBe(printConfig(first));
  });
  fc.assert(property, { seed: 8, numRuns: 2000 });
  expect(valid).toBeGreaterThan(500);
});

test("any text that is printed is read back as that text, and never as Ruby", () => {
  const text = fc.string({ unit: fc.constantFrom(..."a #{}[]\"'\\<>/\n\r\t\0\u2028é") });
  const property = fc.property(text, text, text, (arg, key, value) => {
    const root = section("", "", {}, [section("record", arg, { [key]: value })]);
    const read = parseConfig(printConfig(root));
    expect(meaning(read)).toEqual(meaning(root));
    expect(read.children[0].parameters.get(key).value.form).toBe("plain");
  });
  fc.assert(property, { seed: 8, numRuns: 1000 });
});

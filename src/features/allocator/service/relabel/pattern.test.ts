import fc from "fast-check";
import { expect, test } from "vitest";
import { compilePattern, generalPattern } from "./pattern.ts";

const joined = (parts, maxLength) => fc.array(fc.constantFrom(...parts), { maxLength }).map((list) => list.join(""));

test("the short cuts give what RE2 gives", () => {
  const source = joined(["a", "b", ";", "\\.", "|", "(.*)", "(.+)", ".*", ".+", "(a|b)", "(a\\.|)", "()", "-"], 4);
  const texts = fc.array(joined(["a", "b", ";", ".", "\n", "é", "-"], 4), { minLength: 10 });
  let matched = 0;
  fc.assert(
    fc.property(source, texts, (pattern, inputs) => {
      const [quick, general] = [compilePattern(pattern), generalPattern(pattern)];
      for (const text of inputs) {
        expect(quick.match(text)).toEqual(general.match(text));
        expect(quick.test(text)).toBe(general.test(text));
        if (quick.cost === 1 && quick.test(text)) matched += 1;
      }
    }),
    { seed: 4, numRuns: 1000 },
  );
  expect(matched).toBeGreaterThan(500);
});

test.each([
  ["(?i)WEB", "web", true],
  ["[[:alpha:]]+\\z", "abc", true],
  ["a|b", "ab", false],
  ["a.c", "a\nc", true],
  ["web", "web\n", false],
  ["(a+)+b", "a".repeat(5000), false],
])("%s has RE2's meaning", (pattern, text, expected) => {
  expect(compilePattern(pattern).test(text)).toBe(expected);
});

test.each(["(?=a)b", "(a)\\1", "(", "(a{1000}){1000}", `(${"ab".repeat(100)}){1000}`])("%s is refused", (pattern) => {
  expect(() => compilePattern(pattern)).toThrow();
});

test.each([
  ["folded ranges", `(?i)${"[\\x{0}-\\x{1e900}]".repeat(100)}`],
  ["Unicode classes", "\\pL".repeat(5000)],
  ["a group whose size a quoted bracket hides", `(${"a".repeat(2000)}\\Q(\\E){1000}`],
  ["a group whose size a class hides", `(${"a".repeat(2000)}[[:alpha:](]){1000}`],
])("what would take seconds to compile is refused beforehand: %s", (_, pattern) => {
  expect(() => compilePattern(pattern)).toThrow("it is longer than");
});

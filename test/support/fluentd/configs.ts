// Configs for tests: compiled in memory, or generated.
import fc from "fast-check";
import { compileAdmin } from "../../../src/features/fluentd/compile/admin.ts";
import type { CompileSettings } from "../../../src/features/fluentd/compile/settings.ts";
import { compileTenant } from "../../../src/features/fluentd/compile/tenant.ts";
import type { Compilation } from "../../../src/features/fluentd/compile/unit.ts";
import { parseConfig } from "../../../src/features/fluentd/syntax/parse.ts";
import { INCLUDE, type Section } from "../../../src/features/fluentd/syntax/tree.ts";

export const SETTINGS: CompileSettings = {
  id: "default",
  bufferFolder: "/var/log",
  allowFile: false,
  allowTagExpansion: false,
  trusts: () => true,
};

/** A config on one line: ` | ` stands for a line break. */
export const lines = (text: string): string => `${text.replaceAll(" | ", "\n")}\n`;

export function compiled(
  text: string,
  options: Partial<CompileSettings> & { namespace?: string; admin?: string } = {},
): Compilation {
  const plugins = compileAdmin(parseConfig(lines(options.admin ?? ""))).unit.admin?.plugins ?? new Map();
  return compileTenant(options.namespace ?? "shop", parseConfig(lines(text)), { ...SETTINGS, ...options }, plugins);
}

export type Meaning = [name: string, arg: string, parameters: [string, string][], children: Meaning[]];

/** What Fluentd would see of a tree, includes aside. */
export function meaning({ name, arg, parameters, children }: Section): Meaning {
  const pairs = [...parameters].map(([key, { value }]): [string, string] => [key, value.text]);
  return [name, arg.text, pairs, children.filter((child) => child.name !== INCLUDE).map(meaning)];
}

const pieces = (...choices: string[]): fc.Arbitrary<string> =>
  fc.array(fc.constantFrom(...choices), { maxLength: 5 }).map((chosen) => chosen.join(""));

const awkward = pieces(..."ab1 \t#\"'\\<>{}[]$/,é", "\\n", "\\d", "\\\\", '\\"', "\\#", " #", "\n", "\\\n", "${x}");
const ruby = fc.constantFrom("#{ENV['A']}", '#{ENV["A"]}', "#{{ a: 1 }[:a]}", "#{'}'}", "#{a.sub(/\"/, '')}");
const jsonText = fc.letrec<{ value: unknown }>((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, fc.nat(), pieces(...'a "\\}]'), fc.array(tie("value"), { maxLength: 2 })),
})).value;
const value = fc.oneof(
  pieces(..."ab1 /.*"),
  awkward,
  awkward.map((text) => `"${text}"`),
  awkward.map((text) => `'${text}'`),
  ruby.map((code) => `"a${code}b"`),
  fc.tuple(jsonText, fc.constantFrom(0, 2)).map(([item, indent]) => JSON.stringify({ k: item, l: [] }, null, indent)),
  fc.constantFrom("[1, # one\n 2]", '["a#b"]', "[1,]", "{a: 1}", "[a-z]+", '["\\d"]', "[1 2]"),
);
const key = fc.constantFrom("a", "b", "a#b", "@type", "@id", "@other", '"q k"', "'k'", "type");
const lineEnd = fc.constantFrom("\n", "\n", "\r\n", " \n", " # note\n", "\n\n# note\n");
const parameter = fc.tuple(key, fc.constantFrom(" ", "\t", "  "), value, lineEnd).map((parts) => parts.join(""));
const argument = fc.constantFrom("", " **", " a.b c.*", ' "a>b"', " 'x y' ", " $labels(a=b, c=d)", " a#b", " {a,b} ");

/** Texts in and near Fluentd's grammar. About half are valid. */
export const configText: fc.Arbitrary<string> = fc.letrec<{ body: string; section: string }>((tie) => ({
  body: fc.array(fc.oneof({ maxDepth: 3 }, parameter, tie("section")), { maxLength: 3 }).map((parts) => parts.join("")),
  section: fc
    .tuple(fc.constantFrom("match", "store", "a_1"), argument, lineEnd, tie("body"))
    .map(([name, arg, end, body]) => `<${name}${arg}>${end}${body}</${name}>${end}`),
})).body;

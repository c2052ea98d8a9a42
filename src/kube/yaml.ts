// YAML as kubectl reads it, which is neither version 1.1 nor 1.2.
import {
  boolYaml11Tag,
  CORE_SCHEMA,
  constructFromEvents,
  defineScalarTag,
  dump,
  EVENT_ID,
  type Event,
  getScalarValue,
  mergeTag,
  NOT_RESOLVED,
  parseEvents,
  YAMLException,
} from "js-yaml";

export const YAML_LIMITS = { bytes: 64 * 2 ** 20, depth: 200, aliases: 10_000, expandedValues: 5_000_000 } as const;

export type Path = readonly (string | number)[];

export interface YamlDocument {
  readonly value: unknown;
  /** The line, from 1, of the deepest part of the path that is written in this document. */
  lineOf(path: Path): number;
}

export class YamlError extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

const INTEGER = /^([-+]?)(0[xX][\da-fA-F]+|0[bB][01]+|0[oO][0-7]+|\d+)$/;
const FLOAT = /^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$/;
const NUMBER_START = [..."+-.0123456789"];

function numberTag(
  name: string,
  read: (digits: string) => number | undefined,
): ReturnType<typeof defineScalarTag<number>> {
  return defineScalarTag<number>(`tag:yaml.org,2002:${name}`, {
    implicit: true,
    implicitFirstChars: NUMBER_START,
    identify: () => false,
    resolve(source) {
      const value = read(source.replaceAll("_", ""));
      return value !== undefined && Number.isFinite(value) ? value : NOT_RESOLVED;
    },
  });
}

const SCHEMA = CORE_SCHEMA.withTags(
  boolYaml11Tag,
  mergeTag,
  numberTag("int", (text) => {
    const [, sign, digits] = INTEGER.exec(text) ?? [];
    if (!digits) return undefined;
    const size = /^0[0-7]+$/.test(digits) ? Number.parseInt(digits, 8) : Number(digits);
    return sign === "-" ? 0 - size : size;
  }),
  numberTag("float", (text) => (FLOAT.test(text) ? Number(text) : undefined)),
);

/** A file's text, in UTF-8 or, after a byte order mark, UTF-16. */
export function decodeText(bytes: Uint8Array): string {
  const marks: Record<string, string> = { "255,254": "utf-16le", "254,255": "utf-16be" };
  return new TextDecoder(marks[bytes.subarray(0, 2).join()] ?? "utf-8").decode(bytes);
}

/** Copies a value so that aliases share nothing, and refuses one that they blow up. */
function expand(value: unknown, budget: { left: number }, depth = 0): unknown {
  budget.left -= 1;
  if (budget.left < 0 || depth > YAML_LIMITS.depth) {
    const { expandedValues, depth: levels } = YAML_LIMITS;
    throw new YamlError(`its aliases expand to more than ${expandedValues} values or ${levels} levels`);
  }
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => expand(item, budget, depth + 1));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, expand(item, budget, depth + 1)]));
}

/** The index just past the node that starts at `index`. */
function skip(events: readonly Event[], index: number): number {
  let [next, open] = [index, 0];
  do {
    const type = events[next++]?.type;
    if (type === EVENT_ID.MAPPING || type === EVENT_ID.SEQUENCE) open += 1;
    else if (type === EVENT_ID.POP || type === undefined) open -= 1;
  } while (open > 0);
  return next;
}

function startOf(event: Event | undefined): number {
  if (event && "start" in event) return event.start;
  return event && "valueStart" in event ? event.valueStart : -1;
}

function offsetOf(text: string, events: readonly Event[], node: number, [step, ...rest]: Path): number {
  const type = events[node]?.type;
  if (step === undefined || (type !== EVENT_ID.MAPPING && type !== EVENT_ID.SEQUENCE)) return -1;
  for (let at = node + 1, position = 0; events[at] && events[at]?.type !== EVENT_ID.POP; position += 1) {
    const event = events[at];
    const value = type === EVENT_ID.MAPPING ? skip(events, at) : at;
    const name = type === EVENT_ID.MAPPING && event?.type === EVENT_ID.SCALAR ? getScalarValue(text, event) : position;
    if (name === step) return Math.max(startOf(event), offsetOf(text, events, value, rest));
    at = skip(events, value);
  }
  return -1;
}

/**
 * Every document of a YAML or JSON text, empty ones included. The last of two equal keys wins.
 * @throws YamlError for bad syntax, or past {@link YAML_LIMITS}.
 */
export function parseYamlDocuments(text: string): YamlDocument[] {
  if (text.length > YAML_LIMITS.bytes) throw new YamlError(`it is larger than ${YAML_LIMITS.bytes / 2 ** 20} MiB`);
  try {
    const events = parseEvents(text, { maxDepth: YAML_LIMITS.depth });
    const values = constructFromEvents(events, {
      source: text,
      schema: SCHEMA,
      json: true,
      maxAliases: YAML_LIMITS.aliases,
    });
    const roots = events.flatMap((event, index) => (event.type === EVENT_ID.DOCUMENT ? [index + 1] : []));
    const aliased = events.some((event) => event.type === EVENT_ID.ALIAS);
    const budget = { left: YAML_LIMITS.expandedValues };
    return values.map((value, i) => ({
      value: aliased ? expand(value, budget) : value,
      lineOf(path) {
        const root = roots[i] ?? 0;
        const offset = Math.max(0, startOf(events[root]), offsetOf(text, events, root, path));
        return text.slice(0, offset).split("\n").length;
      },
    }));
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new YamlError(error.reason, error.mark && error.mark.line + 1);
  }
}

/** The first document of a text that is not empty. @throws YamlError */
export function parseYaml(text: string): unknown {
  return parseYamlDocuments(text).find(({ value }) => value !== null)?.value;
}

/** Text that reads back as the same values under YAML 1.1, YAML 1.2 and kubectl. */
export function formatYaml(value: unknown, options: { readonly sortKeys?: boolean } = {}): string {
  return dump(value, { noRefs: true, skipInvalid: true, lineWidth: -1, ...options });
}

// Values as Prometheus's configuration spells them.
import * as z from "zod";
import { anyValue } from "../../../../runtime/api/fields.ts";
import { ACTIONS, type Rule, ruleFault } from "../relabel/rule.ts";

const DURATION = /^(?:(\d+)y)?(?:(\d+)w)?(?:(\d+)d)?(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?(?:(\d+)ms)?$/;
const UNITS = [31_536e6, 6048e5, 864e5, 36e5, 6e4, 1e3, 1];
/** What Go's 64 bits of nanoseconds hold. */
const LONGEST_MS = 9.2e12;

/** Milliseconds in a Prometheus duration, which has days and weeks but no fractions; undefined if the text is not one. */
export function parseInterval(text: string): number | undefined {
  if (text === "0") return 0;
  const counts = text === "" ? undefined : DURATION.exec(text)?.slice(1);
  const total = counts?.reduce((sum, count, i) => sum + Number(count ?? 0) * (UNITS[i] ?? 0), 0);
  return total !== undefined && total < LONGEST_MS ? total : undefined;
}

/** Stops the checks of the enclosing objects, which would otherwise run on a value that was never converted. */
function fatal(error: string): { error: string; abort: true } {
  return { error, abort: true };
}

/** Text that YAML may have read as a number or a boolean: `replacement: 9100`. */
export const scalar = anyValue
  .refine((value) => ["string", "number", "boolean"].includes(typeof value), fatal("must be text"))
  .transform(String);

/** A YAML parser takes no key of more than 1,024 characters, and one character can take six to write. */
export const LONGEST_KEY = 1000;

export function isKey(text: string): boolean {
  return text !== "" && JSON.stringify(text).replace(/[^ -~]/g, "\\u0000").length <= LONGEST_KEY;
}

export function mapOf<Value extends z.ZodType>(value: Value): z.ZodRecord<z.ZodString, Value> {
  return z
    .record(z.string(), value)
    .refine((map) => Object.keys(map).every(isKey), `must have names of 1 to ${LONGEST_KEY} characters`)
    .refine(
      // Collectors replace it before they parse, which could make two names one.
      (map) => !Object.keys(map).some((name) => name.includes("$(SHARD)")),
      "must not have $(SHARD) in a name",
    );
}

export const scalarMap = mapOf(scalar);
export const scalarLists = mapOf(z.array(scalar));
export const count = z.int().min(0);

/** Empty or zero asks for the default. */
export const interval = scalar.refine(
  (text) => text === "" || parseInterval(text) !== undefined,
  "must be a duration such as 30s or 1m30s",
);

/** Go holds a size in 63 bits, and takes KB or KiB but not both at once. */
function isByteSize(text: string): boolean {
  if (!/^(0|(\d{1,18}(\.\d{1,18})?([KMGTPE]i?)?B)+)$/.test(text) || (text.includes("i") && /[KMGTPE]B/.test(text)))
    return false;
  const terms = [...text.matchAll(/([\d.]+)([A-Z])/g)];
  return terms.reduce((sum, [, size, unit = ""]) => sum + Number(size) * 1024 ** "BKMGTPE".indexOf(unit), 0) < 2 ** 62;
}

export const byteSize = scalar.refine(isByteSize, "must be a size such as 10MB");

const STRICT_URL =
  /^[a-z][a-z\d+.-]*:(?:\/\/(?:[\w.~!$&'()*+,;=:%@-]*@)?(?:\[[\da-f:.]+\]|[\w.~\u00a1-\uffff-]*)(?::\d*)?(?=[/?#]|$)|(?!\/\/))[ -~\u00a0-\uffff]*$/i;

/** JavaScript mends what Go refuses, such as a stray percent sign or a line break, and then a collector takes no job. */
export function isUrl(text: string): boolean {
  const outsideQuery = text.replace(/^([^?#]*)\?[^#]*/, "$1");
  return text.length <= 8192 && STRICT_URL.test(text) && !/%(?![\da-f]{2})/i.test(outsideQuery) && URL.canParse(text);
}

export const httpUrl = z
  .string()
  .refine((text) => /^https?:\/\/[^/]/.test(text) && isUrl(text), "must be an http or https URL");

/** One of some words, in any case. The result is spelt as they are. */
export function anyCase<const T extends string>(words: readonly T[]): z.ZodType<T, string> {
  const find = (text: string): T | undefined => words.find((word) => word.toLowerCase() === text.toLowerCase());
  return z
    .string()
    .refine((text) => find(text) !== undefined, fatal(`must be one of ${words.join(", ")}`))
    .transform((text) => find(text) as T);
}

export const protocol = z.enum([
  "PrometheusProto",
  "OpenMetricsText0.0.1",
  "OpenMetricsText1.0.0",
  "PrometheusText0.0.4",
  "PrometheusText1.0.0",
]);

export const protocols = z
  .array(protocol)
  .refine((list) => new Set(list).size === list.length, "must not name a protocol twice");

/** The fields that Prometheus and its operator spell alike. */
export const RULE_FIELDS = {
  action: anyCase(ACTIONS).prefault("replace"),
  separator: scalar.optional(),
  regex: scalar.optional(),
  modulus: count.optional(),
  replacement: scalar.optional(),
};

export function checkRule(rule: Rule, context: z.RefinementCtx, spell: (field: string) => string = String): void {
  const fault = ruleFault(rule);
  if (fault) context.addIssue({ code: "custom", path: [spell(fault.field)], message: fault.message });
}

/** A refinement: at most one field of each group may be set. */
export function exclusive(
  ...groups: readonly (readonly string[])[]
): (value: object, context: z.RefinementCtx) => void {
  return (value, context) => {
    for (const group of groups) {
      const [first, second] = group.filter((field) => Reflect.get(value, field));
      if (second)
        context.addIssue({ code: "custom", path: [second], message: `must not be set together with ${first}` });
    }
  };
}

export const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
export const camelCase = (name: string): string => name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());

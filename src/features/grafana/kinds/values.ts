// `valuesFrom`: putting values from Secrets and ConfigMaps into a body.
import { digest, isRecord, type JsonObject } from "../../../kube/json.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import type { ValuesFrom } from "../api/common.ts";
import { type Referenced, readReference } from "../references.ts";

const ANY = Symbol("any member");
const STEP = /\.?(?:\[(\d+)\]|\['([^']*)'\]|\["([^"]*)"\]|(\[\*\]|\*)|([^.[\]]+))/gy;

type Step = string | typeof ANY;

export interface Value extends Referenced {
  readonly targetPath: string;
  readonly field: string;
}

export function readValues(view: View, { metadata }: Custom, entries: ValuesFrom | undefined, at: string): Value[] {
  return (entries ?? []).map(({ targetPath, valueFrom }, i) => ({
    ...readReference(view, metadata.namespace, valueFrom, `${at}[${i}].valueFrom`),
    targetPath,
    field: `${at}[${i}].targetPath`,
  }));
}

/** Changes whenever the spec or a value may have. It is made of version numbers, so it gives no secret away. */
export function revisionOf({ metadata }: Custom, values: readonly Value[] = []): string {
  return digest([metadata.uid, metadata.generation, values.map(({ version }) => version)], 8);
}

function stepsOf({ targetPath, field }: Value): Step[] {
  const text = targetPath.replace(/^\$(?=[.[])/, "");
  const found = [...text.matchAll(STEP)];
  if (found.length === 0 || found.map(([whole]) => whole).join("") !== text) {
    const remedy = "Use only names, [0], ['quoted names'] and [*], as in jsonData.headers[0].value.";
    throw new Refusal({ field, problem: "is not a supported path", remedy });
  }
  return found.map(([, index, single, double, any, name]) => (any ? ANY : (index ?? single ?? double ?? name ?? "")));
}

/** A copy of `node` with `change` applied to whatever lies at the path. */
function update(node: unknown, [step, ...rest]: readonly Step[], change: (leaf: unknown) => unknown): unknown {
  if (step === undefined) return change(node);
  const visit = (key: string, member: unknown): unknown =>
    step === ANY || step === key ? update(member, rest, change) : member;
  if (Array.isArray(node)) return node.map((item, i) => visit(String(i), item));
  if (!isRecord(node)) return node;
  return Object.fromEntries(Object.entries(node).map(([key, member]) => [key, visit(key, member)]));
}

/** Replaces `${KEY}` and `$KEY` in the text at each value's path. */
export function substitute<T extends JsonObject>(body: T, values: readonly Value[]): { body: T; warnings: Problem[] } {
  const warnings: Problem[] = [];
  let result: unknown = body;
  for (const entry of values) {
    const { key, value, field } = entry;
    const texts: string[] = [];
    result = update(result, stepsOf(entry), (leaf) => {
      if (typeof leaf !== "string")
        throw new Refusal({ field, problem: "does not lead to text", remedy: "Correct it." });
      texts.push(leaf);
      return leaf
        .split(`\${${key}}`)
        .map((part) => part.split(`$${key}`).join(value))
        .join(value);
    });
    if (!texts.some((text) => text.includes(`\${${key}}`) || text.includes(`$${key}`))) {
      warnings.push({ field, problem: "has no effect", remedy: `Put the placeholder \${${key}} at that path.` });
    }
  }
  return { body: result as T, warnings };
}

/** Sets each value at its dotted path, making the maps on the way. */
export function assign(body: JsonObject, values: readonly Value[]): JsonObject {
  const set = (node: unknown, [step, ...rest]: string[], value: string): unknown => {
    if (step === undefined) return value;
    const map = isRecord(node) ? node : {};
    return { ...map, [step]: set(Object.hasOwn(map, step) ? map[step] : undefined, rest, value) };
  };
  return values.reduce(
    (result, { targetPath, value }) => set(result, targetPath.split("."), value) as JsonObject,
    body,
  );
}

import { isRecord, sameJson } from "../../kube/json.ts";

export interface PatchOperation {
  readonly op: "add" | "remove" | "replace";
  readonly path: string;
  readonly value?: unknown;
}

/** The JSON patch from one value to another. A list that differs is replaced whole. */
export function jsonPatch(before: unknown, after: unknown, path = ""): PatchOperation[] {
  if (sameJson(before, after)) return [];
  if (after === undefined) return [{ op: "remove", path }];
  if (!isRecord(before) || !isRecord(after))
    return [{ op: before === undefined ? "add" : "replace", path, value: after }];
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((key) =>
    jsonPatch(before[key], after[key], `${path}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`),
  );
}

import { isRecord } from "../../../../kube/json.ts";
import type { Path } from "../../../../kube/yaml.ts";

const REFERENCE = /\$\{env:(\w+)(?::-([^}]{0,1000}))?\}/g;

/**
 * Replaces `${env:NAME}` and `${env:NAME:-default}` in every text of a value. Collectors expand them in their own
 * configuration, but not in the jobs that they fetch.
 */
export function expandVariables(
  value: unknown,
  path: Path,
  resolve: (name: string, fallback: string | undefined, path: Path) => string,
): unknown {
  if (typeof value === "string") return value.replace(REFERENCE, (_, name, fallback) => resolve(name, fallback, path));
  if (Array.isArray(value)) return value.map((item, i) => expandVariables(item, [...path, i], resolve));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, expandVariables(item, [...path, key], resolve)]),
  );
}

// Comparing what we send with what Grafana answers, which leaves out empty values and adds defaults.
import { isRecord, sameJson } from "../../../kube/json.ts";

/** Undefined for an empty value; otherwise the value without its empty members. */
function essence(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(essence) : undefined;
  if (!isRecord(value)) return value || undefined;
  const members = Object.entries(value).map(([key, member]) => [key, essence(member)]);
  const kept = members.filter(([, member]) => member !== undefined);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

/** Equal but for members that are null, false, zero or empty. */
export function equivalent(a: unknown, b: unknown): boolean {
  return sameJson(essence(a), essence(b));
}

/** Whether `live` has everything that `desired` sets. Lists must be equally long. `hidden` stands for any value. */
export function covers(live: unknown, desired: unknown, hidden?: string): boolean {
  if (desired === undefined || desired === null || (hidden !== undefined && live === hidden)) return true;
  if (live === undefined || live === null) return essence(desired) === undefined;
  if (Array.isArray(desired)) {
    if (!Array.isArray(live) || live.length !== desired.length) return false;
    return desired.every((item, i) => covers(live[i], item, hidden));
  }
  if (!isRecord(desired)) return live === desired;
  return isRecord(live) && Object.entries(desired).every(([key, member]) => covers(live[key], member, hidden));
}

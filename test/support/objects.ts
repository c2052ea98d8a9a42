import { randomBytes } from "node:crypto";
import type { Client } from "../../src/kube/client.ts";
import { Namespace } from "../../src/kube/kinds.ts";
import { type Kind, type KubeObject, keyOf, type Labels, manifest, type ObjectKey } from "../../src/kube/objects.ts";
import { type Condition, type Custom, conditionOf, type Resource } from "../../src/runtime/api/resource.ts";
import { eventually } from "./wait.ts";

export function uniqueName(prefix: string): string {
  return `${prefix}-${randomBytes(3).toString("hex")}`;
}

/** Makes a namespace that no other test uses. */
export async function freshNamespace(client: Client, prefix = "test", labels?: Labels): Promise<string> {
  const name = uniqueName(prefix);
  await client.create(Namespace, manifest(Namespace, { metadata: { name, labels } }));
  return name;
}

/** Creates or updates an object as a user would. */
export function applyAsUser<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  body: Omit<T, "apiVersion" | "kind"> & Pick<T, "metadata">,
): Promise<T> {
  return client.apply(kind, manifest(kind, body), { fieldManager: "test" });
}

/** @throws if the object does not exist. */
export async function mustGet<T extends KubeObject>(client: Client, kind: Kind<T>, key: ObjectKey): Promise<T> {
  const object = await client.get(kind, key);
  if (!object) throw new Error(`There is no ${kind.kind} ${keyOf(key)}`);
  return object;
}

/** Waits until the object exists and passes the check, which throws while it does not. */
export function untilObject<T extends KubeObject>(
  client: Client,
  kind: Kind<T>,
  key: ObjectKey,
  check: (object: T) => unknown = () => {},
): Promise<T> {
  return eventually(async () => {
    const object = await mustGet(client, kind, key);
    await check(object);
    return object;
  });
}

export function untilGone(client: Client, kind: Kind, key: ObjectKey): Promise<void> {
  return eventually(async () => {
    if (await client.get(kind, key)) throw new Error(`${kind.kind} ${keyOf(key)} still exists`);
  });
}

/** @throws unless the conditions describe the current generation and follow kstatus. */
export function checkStatus(object: Custom): void {
  const ready = conditionOf(object, "Ready");
  const abnormal = ["Reconciling", "Stalled"].flatMap((type) => conditionOf(object, type) ?? []);
  const shown = JSON.stringify(object.status?.conditions);
  if (!ready || ready.observedGeneration !== object.metadata.generation)
    throw new Error(`The status is out of date: ${shown}`);
  if (abnormal.length !== Number(ready.status !== "True") || abnormal.some(({ status }) => status !== "True")) {
    throw new Error(`The conditions contradict each other: ${shown}`);
  }
}

/** Waits until a resource has a condition with these fields, at its current generation. The default is `Ready`, `True`. */
export function untilCondition<Spec, Status, Input>(
  client: Client,
  resource: Resource<Spec, Status, Input>,
  key: ObjectKey,
  wanted: Partial<Pick<Condition, "type" | "status" | "reason">> = { status: "True" },
): Promise<Custom<Input, Status>> {
  return untilObject(client, resource, key, (object) => {
    checkStatus(object);
    const condition = conditionOf(object, wanted.type ?? "Ready");
    if (!condition || Object.entries(wanted).some(([field, value]) => condition[field as keyof Condition] !== value)) {
      throw new Error(
        `${resource.kind} ${keyOf(key)} lacks ${JSON.stringify(wanted)}: ${JSON.stringify(object.status?.conditions)}`,
      );
    }
  });
}

/** Runs a task for each item, a few at a time. */
export async function inParallel<T>(
  items: Iterable<T>,
  task: (item: T) => Promise<unknown>,
  width = 16,
): Promise<void> {
  const iterator = items[Symbol.iterator]();
  const worker = async (): Promise<void> => {
    for (let next = iterator.next(); !next.done; next = iterator.next()) await task(next.value);
  };
  await Promise.all(Array.from({ length: width }, worker));
}

export function range(length: number): number[] {
  return Array.from({ length }, (_, i) => i);
}

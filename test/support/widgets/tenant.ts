import type { Client } from "../../../src/kube/client.ts";
import type { Labels, Metadata, ObjectKey } from "../../../src/kube/objects.ts";
import { applyAsUser, freshNamespace, untilCondition } from "../objects.ts";
import { Widget } from "./feature.ts";

type Stored = Parameters<NonNullable<typeof Widget.trim>>[0];

/** A fresh namespace, and short ways to put widgets in it. */
export interface Tenant {
  readonly namespace: string;
  at(name: string): ObjectKey;
  put(name: string, spec?: Stored["spec"], metadata?: Partial<Metadata>): Promise<Stored>;
  /** Puts the widget, and waits until it is ready. */
  converge(name: string, spec?: Stored["spec"], metadata?: Partial<Metadata>): Promise<Stored>;
}

export async function newTenant(client: Client, labels?: Labels): Promise<Tenant> {
  const namespace = await freshNamespace(client, "widgets", labels);
  const put: Tenant["put"] = (name, spec = {}, metadata = {}) =>
    applyAsUser(client, Widget, { metadata: { ...metadata, namespace, name }, spec });
  return {
    namespace,
    at: (name) => ({ namespace, name }),
    put,
    converge: async (...args) => untilCondition(client, Widget, (await put(...args)).metadata),
  };
}

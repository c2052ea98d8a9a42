// The Secrets and ConfigMaps that monitors refer to. Each is fetched by name, which needs only the right to get it.

import { isDeepStrictEqual } from "node:util";
import type { Client } from "../../../../kube/client.ts";
import { hasCode, messageOf } from "../../../../kube/errors.ts";
import { getOrCreate } from "../../../../kube/json.ts";
import { ConfigMap, Secret } from "../../../../kube/kinds.ts";
import { isDnsSubdomain, keyOf, type ObjectKey } from "../../../../kube/objects.ts";
import { secretText } from "../../../../kube/secrets.ts";
import type { ReferenceKind } from "./credentials.ts";
import type { Contents } from "./translate.ts";

const REFRESH_MS = 60_000;
const RETRY_MS = 5000;

interface Reference {
  readonly kind: ReferenceKind;
  readonly key: ObjectKey;
  readonly users: Set<string>;
  contents?: Contents;
  timer?: NodeJS.Timeout;
  /** Counts requests, so that a slow answer cannot overwrite a later one. */
  requests: number;
}

async function fetchContents(client: Pick<Client, "get">, { kind, key }: Reference): Promise<Contents> {
  if (!isDnsSubdomain(key.name)) return { error: "is not a valid name" };
  try {
    if (kind === "ConfigMap") {
      const found = await client.get(ConfigMap, key);
      return found ? new Map(Object.entries(found.data ?? {})) : { error: "does not exist" };
    }
    const found = await client.get(Secret, key);
    if (!found) return { error: "does not exist" };
    return new Map(Object.keys(found.data ?? {}).map((name) => [name, secretText(found, name) ?? ""]));
  } catch (error) {
    return {
      error: hasCode(error, 403)
        ? "the allocator's service account may not get"
        : `cannot be read (${messageOf(error)})`,
    };
  }
}

export class References {
  readonly #client: Pick<Client, "get">;
  readonly #onChange: (users: Iterable<string>) => void;
  readonly #references = new Map<string, Reference>();
  readonly #usedBy = new Map<string, Set<string>>();

  constructor(client: Pick<Client, "get">, onChange: (users: Iterable<string>) => void) {
    this.#client = client;
    this.#onChange = onChange;
  }

  /** The namespaces from which a Secret is in use. */
  secretNamespaces(): Set<string | undefined> {
    return new Set(
      [...this.#references.values()].filter(({ kind }) => kind === "Secret").map(({ key }) => key.namespace),
    );
  }

  /**
   * Runs `use`, and from then on tells `user` of changes to exactly what it looked up.
   * A lookup gives undefined while the object is being fetched for the first time.
   */
  track<T>(user: string, use: (lookup: (kind: ReferenceKind, key: ObjectKey) => Contents | undefined) => T): T {
    const used = new Set<string>();
    const result = use((kind, key) => {
      const id = `${kind} ${keyOf(key)}`;
      const reference = getOrCreate(this.#references, id, () => ({ kind, key, users: new Set<string>(), requests: 0 }));
      if (reference.requests === 0) void this.#fetch(reference);
      reference.users.add(user);
      used.add(id);
      return reference.contents;
    });
    for (const id of this.#usedBy.get(user) ?? []) if (!used.has(id)) this.#release(id, user);
    if (used.size > 0) this.#usedBy.set(user, used);
    else this.#usedBy.delete(user);
    return result;
  }

  /** A Secret has changed, so if it is in use, it is fetched now. */
  refreshSecret(key: string): void {
    const reference = this.#references.get(`Secret ${key}`);
    if (reference) void this.#fetch(reference);
  }

  close(): void {
    for (const user of this.#usedBy.keys()) this.track(user, () => undefined);
  }

  #release(id: string, user: string): void {
    const reference = this.#references.get(id);
    if (!reference?.users.delete(user) || reference.users.size > 0) return;
    clearTimeout(reference.timer);
    this.#references.delete(id);
  }

  async #fetch(reference: Reference): Promise<void> {
    clearTimeout(reference.timer);
    const request = ++reference.requests;
    const contents = await fetchContents(this.#client, reference);
    if (request !== reference.requests || reference.users.size === 0) return;
    reference.timer = setTimeout(() => void this.#fetch(reference), "error" in contents ? RETRY_MS : REFRESH_MS);
    if (isDeepStrictEqual(contents, reference.contents)) return;
    reference.contents = contents;
    this.#onChange(reference.users);
  }
}

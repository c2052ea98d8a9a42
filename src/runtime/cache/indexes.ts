import { getOrCreate } from "../../kube/json.ts";
import { type Kind, type KubeObject, narrow } from "../../kube/objects.ts";
import type { Index } from "../view.ts";
import { move } from "./object-store.ts";
import { type Reader, Topic } from "./topics.ts";

/** The objects of one kind by the keys that an index gives them, and who is reading which key. */
export class IndexTable {
  readonly #members = new Map<string, Set<string>>();
  readonly #topics = new Map<string, Topic>();
  readonly #keysTopic = new Topic();

  /** The members under a key, sorted. */
  members(reader: Reader, key: string): string[] {
    reader.record(getOrCreate(this.#topics, key, () => new Topic(() => this.#topics.delete(key))));
    return [...(this.#members.get(key) ?? [])].sort();
  }

  keys(reader: Reader): string[] {
    reader.record(this.#keysTopic);
    return [...this.#members.keys()].sort();
  }

  /** Says that an object changed, and what its keys were and are. */
  update(member: string, before: readonly string[], after: readonly string[]): void {
    const staying = new Set(after);
    for (const key of new Set([...before, ...after])) {
      const existed = this.#members.has(key);
      if (staying.has(key)) move(this.#members, member, undefined, key);
      else move(this.#members, member, key, undefined);
      this.#topics.get(key)?.notify();
      if (existed !== this.#members.has(key)) this.#keysTopic.notify();
    }
  }
}

/** All that is kept of an object in order to index it. */
export interface Indexed extends KubeObject {
  readonly keys: readonly string[];
}

/** The kind with each object cut down to its keys in an index. */
export function keysOnly<T extends KubeObject>(kind: Kind<T>, index: Index<T>): Kind<Indexed> {
  const trim = (object: T): T => {
    const { name, namespace, resourceVersion } = object.metadata;
    return { metadata: { name, namespace, resourceVersion }, keys: index(object) } as never;
  };
  return narrow(kind, { ...kind.narrowing, name: "index keys" }, trim) as Kind as Kind<Indexed>;
}

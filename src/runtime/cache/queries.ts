import { getOrCreate } from "../../kube/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { formatSelector } from "../../kube/selectors.ts";
import type { Query } from "../view.ts";
import { answers, indexTerm, indexValue, move } from "./object-store.ts";
import { Topic } from "./topics.ts";

interface Standing {
  readonly query: Query;
  readonly topic: Topic;
}

/** The queries that readers depend on, indexed so that a change is tested only against those that it might affect. */
export class StandingQueries {
  readonly #byText = new Map<string, Standing>();
  /** By label key, then by value. */
  readonly #indexed = new Map<string, Map<string, Set<Standing>>>();
  readonly #unindexed = new Set<Standing>();

  topicOf(query: Query): Topic {
    const text = `${query.namespace ?? ""}/${formatSelector(query.selector ?? [])}`;
    return getOrCreate(this.#byText, text, () => this.#add(text, query)).topic;
  }

  /** Wakes the readers of every query that this version of an object answers. */
  notify(object: KubeObject): void {
    const test = (candidates: Iterable<Standing> = []): void => {
      for (const { query, topic } of candidates) if (answers(query, object)) topic.notify();
    };
    test(this.#unindexed);
    for (const [label, index] of this.#indexed) {
      const value = indexValue(object, label);
      if (value !== undefined) test(index.get(value));
    }
  }

  #add(text: string, query: Query): Standing {
    const term = indexTerm(query);
    const index = term && getOrCreate(this.#indexed, term.key, () => new Map());
    const topic = new Topic(() => {
      this.#byText.delete(text);
      this.#unindexed.delete(standing);
      if (!index) return;
      for (const value of term.values) move(index, standing, value, undefined);
      if (index.size === 0) this.#indexed.delete(term.key);
    });
    const standing = { query, topic };
    if (index) for (const value of term.values) move(index, standing, undefined, value);
    else this.#unindexed.add(standing);
    return standing;
  }
}

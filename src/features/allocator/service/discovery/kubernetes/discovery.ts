import { canonicalJson, getOrCreate } from "../../../../../kube/json.ts";
import type { KubernetesConfig } from "../../config/discovery.ts";
import type { Gate } from "../../relabel/gates.ts";
import { EVERYWHERE, type Selection, type Stores, type Summary } from "../../store.ts";
import type { Sink, Source } from "../source.ts";
import { Feed } from "./feed.ts";
import { ROLES } from "./roles.ts";

/** Jobs that differ only in their namespaces and rules share a feed, and all feeds share the stores. */
export class KubernetesDiscovery {
  readonly #stores: Stores;
  readonly #ownNamespace: () => string;
  readonly #feeds = new Map<string, Feed>();

  constructor(stores: Stores, ownNamespace: () => string) {
    this.#stores = stores;
    this.#ownNamespace = ownNamespace;
  }

  open(config: KubernetesConfig, gates: readonly Gate[], sink: Sink): Source {
    const { role: name, selectors = [], namespaces = {} } = config;
    const attach = Object.fromEntries(Object.entries(config.attach_metadata ?? {}).filter(([, wanted]) => wanted));
    const selectionOf = ({ kind }: Summary<unknown>): Selection => {
      const selector = selectors.find(({ role }) => role === kind.kind.toLowerCase());
      return { labelSelector: selector?.label, fieldSelector: selector?.field };
    };
    const key = canonicalJson([name, attach, selectors]);
    const feed = getOrCreate(this.#feeds, key, () => {
      const role = ROLES[name]({ attach, selectsNodes: selectors.some((selector) => selector.role === "node") });
      return new Feed(
        role,
        (summary) => this.#stores.of(summary, selectionOf(summary)),
        () => this.#feeds.delete(key),
      );
    });
    const named =
      name === "node" ? [] : [...(namespaces.names ?? []), ...(namespaces.own_namespace ? [this.#ownNamespace()] : [])];
    return feed.subscribe(named.length > 0 ? named : [EVERYWHERE], gates, sink);
  }
}

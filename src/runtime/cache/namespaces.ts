import { Namespace } from "../../kube/kinds.ts";
import { narrow } from "../../kube/objects.ts";
import type { Selector } from "../../kube/selectors.ts";
import { whenLoaded } from "./loading.ts";
import { ObjectStore } from "./object-store.ts";
import type { CacheContext } from "./watches.ts";

export interface NamespaceChoice {
  /** These win over the selector. */
  readonly names?: readonly string[];
  readonly selector?: Selector;
}

export interface WatchedNamespaces {
  /** Undefined for all of them. */
  current(): readonly string[] | undefined;
  onChange(listener: () => void): void;
}

/** Resolves once the namespaces are known. Those chosen by a selector are followed from then on. */
export async function watchNamespaces(
  context: CacheContext,
  { names, selector }: NamespaceChoice,
): Promise<WatchedNamespaces> {
  if (names?.length || !selector?.length)
    return { current: () => (names?.length ? names : undefined), onChange: () => {} };
  const listeners: (() => void)[] = [];
  const store = new ObjectStore(
    context,
    narrow(Namespace, { name: "watched", metadataOnly: true }),
    (_, before, after) => {
      if (!before || !after) for (const listener of listeners) listener();
    },
  );
  store.rescope({ selector });
  await whenLoaded(() => store.require());
  return { current: () => [...store.keys()], onChange: (listener) => listeners.push(listener) };
}

// Sharing needs both sides: a `share` store in the producer, and a `<label @$from(producer)>` in the consumer.
import { isDnsLabel } from "../../../kube/objects.ts";
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { descendants, plain, type Section, section, setText, textOf, typeOf } from "../syntax/tree.ts";
import { PROCESSED } from "./exceptions.ts";
import { retagAll } from "./retag.ts";
import type { Context } from "./settings.ts";
import { fixedText, required, warnOfOthers } from "./shape.ts";

const CONSUMER = "with_namespace";

const bridge = (producer: string, consumer: string): string => `@bridge-${producer}__${consumer}`;
const isShare = (store: Section): boolean => store.name === "store" && typeOf(store) === "share";

export function producerOf(label: Section): string | undefined {
  return /^@\$from\(([^()]*)\)$/.exec(label.arg.text)?.[1]?.trim();
}

function otherNamespace(name: string, own: string, at: number): string {
  if (isDnsLabel(name) && name !== own) return name;
  throw new ConfigError(at, `${excerpt(name)} is not the name of another namespace`, "Correct it.");
}

/** Makes each `@$from` label the end of a bridge, and gives the namespaces that they lead from. */
export function acceptShares(root: Section, { namespace }: Context): string[] {
  return root.children.flatMap((label) => {
    const named = label.name === "label" ? producerOf(label) : undefined;
    if (named === undefined) return [];
    const producer = otherNamespace(named, namespace, label.at);
    const theirs = `kube.${producer}.** ${PROCESSED}.kube.${producer}.**`;
    label.arg = plain(bridge(producer, namespace));
    label.children.unshift(retagAll(theirs, `kube.${namespace}.\${tag_parts[2]}.\${tag_parts[3]}`, PROCESSED));
    return [producer];
  });
}

/** Checks the `share` stores, and gives the namespaces that they name. */
export function offerShares(root: Section, context: Context): string[] {
  return descendants(root).flatMap((owner) =>
    owner.children.filter(isShare).map((store) => {
      if (typeOf(owner) !== "copy") throw new ConfigError(store.at, "share is outside a copy", "Use @type copy.");
      // Whether Fluentd accepts any other depends on which shares are linked, which no dry run has seen.
      if (store.arg.text && store.arg.text !== "ignore_error") {
        throw new ConfigError(
          store.at,
          `a share takes no ${excerpt(store.arg.text)}`,
          "Write <store> or <store ignore_error>.",
        );
      }
      warnOfOthers(store, [CONSUMER], context);
      // By default every store gets the same record objects, and a consumer's filter would change the producer's.
      owner.parameters.delete("deep_copy");
      if (textOf(owner, "copy_mode") !== "marshal") setText(owner, "copy_mode", "deep");
      const consumer = required(store, CONSUMER, "share");
      return otherNamespace(fixedText(consumer), context.namespace, consumer.at);
    }),
  );
}

/** A copy of the tree in which each `share` store leads to its bridge, or is gone if the consumer has none. */
export function linkShares(owner: Section, producer: string, accepts: (consumer: string) => boolean): Section {
  const children = owner.children.flatMap((child): Section[] => {
    if (!isShare(child)) return [linkShares(child, producer, accepts)];
    const consumer = textOf(child, CONSUMER) ?? "";
    const relabel = { "@type": "relabel", "@label": bridge(producer, consumer) };
    return accepts(consumer) ? [section("store", child.arg.text, relabel)] : [];
  });
  const emptied = owner.children.some(isShare) && !children.some(({ name }) => name === "store");
  return { ...owner, children: emptied ? [...children, section("store", "", { "@type": "null" })] : children };
}

import type { Kind, KubeObject } from "../../kube/objects.ts";
import { parseSelector } from "../../kube/selector-syntax.ts";
import { matches, type Selector } from "../../kube/selectors.ts";
import { type Group, membersOf, type Remit, remitIn } from "./group.ts";
import type { Rival } from "./share.ts";

export interface OtherGroup {
  readonly name: string;
  readonly remit: Remit;
  readonly selector: Selector;
}

/** The other groups that have a replica at work, in the order in which they win. */
export function otherGroups({ leases, name: ours }: Group): OtherGroup[] {
  return leases
    .all()
    .flatMap((lease) => {
      const { name } = lease.metadata;
      const remit = remitIn(lease);
      const working = [lease, ...membersOf(leases, name)].some((candidate) => leases.isLive(candidate));
      return remit && name !== ours && working ? [{ name, remit, selector: parseSelector(remit.selector) }] : [];
    })
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** The first other group that also takes the object. One that picks namespaces by another selector than ours is not judged. */
export function rivalAmong(
  others: readonly OtherGroup[],
  ours: Pick<Group, "name" | "remit">,
  kind: Kind,
  { metadata }: KubeObject,
): Rival | undefined {
  const rival = others.find(
    ({ remit: { kinds, namespaces, namespaceSelector }, selector }) =>
      kinds.includes(kind.kind) &&
      (namespaceSelector === "" || namespaceSelector === ours.remit.namespaceSelector) &&
      (namespaces.length === 0 || !metadata.namespace || namespaces.includes(metadata.namespace)) &&
      matches(selector, metadata.labels),
  );
  return rival && { selector: rival.remit.selector, wins: rival.name < ours.name };
}

import { groupKind, type Kind } from "../kube/objects.ts";
import type { Controller } from "./controller.ts";

/** Throws unless the kind was declared. Rights are generated from declarations, so any other read would be forbidden. */
export type Access = (kind: Kind) => void;

export function accessTo(kinds: readonly Kind[], reader: string): Access {
  const declared = new Set(kinds.map(groupKind));
  const checked = new WeakSet<Kind>();
  return (kind) => {
    if (checked.has(kind)) return;
    if (!declared.has(groupKind(kind))) throw new Error(`${reader} reads ${kind.kind} without declaring it`);
    checked.add(kind);
  };
}

export function readableKinds({ resource, reads = [], owns = [], sharding }: Controller): Kind[] {
  return [resource, ...reads, ...owns, ...(sharding && "whole" in sharding ? [sharding.whole.anchor] : [])];
}

export function accessOf(controller: Controller): Access {
  return accessTo(readableKinds(controller), `The ${controller.resource.kind} controller`);
}

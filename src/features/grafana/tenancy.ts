import type { Policy } from "../../runtime/feature.ts";

export interface Exporter {
  readonly namespace: string;
  readonly allowCrossNamespaceImport?: boolean;
  readonly instanceNamespaces?: readonly string[];
}

export interface Importer {
  readonly namespace: string;
  readonly contentNamespaces?: readonly string[];
}

/** Whether content may go to an instance. A side that lists no namespaces agrees to all, unless the policy is strict. */
export function mayImport(content: Exporter, instance: Importer, { strict }: Pick<Policy, "strict">): boolean {
  if (content.namespace === instance.namespace) return true;
  const agrees = (listed: readonly string[] | undefined, other: string): boolean =>
    listed ? listed.includes(other) || listed.includes("*") : !strict;
  return (
    content.allowCrossNamespaceImport === true &&
    agrees(content.instanceNamespaces, instance.namespace) &&
    agrees(instance.contentNamespaces, content.namespace)
  );
}

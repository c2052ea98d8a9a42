// The labels and annotations that Signalbox itself reads and writes.
import type { Labels } from "../kube/objects.ts";

const PREFIX = "signalbox.dev/";

/** Annotation on a child: a digest of what was last applied. */
export const APPLIED = `${PREFIX}applied`;
/** Label on a child: its owner's kind. The caches of children select on it. */
export const OWNER_KIND = `${PREFIX}owner-kind`;
/** Annotation on a child that has no owner reference: its owner's `namespace/name`. */
export const OWNER = `${PREFIX}owner`;
/** Annotation on a child: `unpruned` or `retained`. */
export const LIFETIME = `${PREFIX}lifetime`;
/** Annotation on a Secret: the name of the Secret whose authority issued its certificate. */
export const ISSUER = `${PREFIX}issuer`;
/** Annotation on a resource: `"true"` stops every write for it. */
export const PAUSED = `${PREFIX}paused`;
/** Label on a resource: `"true"` overrides `managementState: unmanaged`. */
export const MANAGE = `${PREFIX}manage`;
/** Label on a resource and its children: the partition that automatic sharding put it in. */
export const PARTITION = `${PREFIX}partition`;
/** Annotation on a CRD: the release of Signalbox that wrote it. */
export const RELEASE = `${PREFIX}release`;
/** Label on our Leases and webhook configurations: what each is for. */
export const ROLE = `${PREFIX}role`;

/** A resource's labels or annotations without ours, which must never reach a Pod template or a selector. */
export function withoutOurKeys(entries: Labels | undefined): Labels {
  return Object.fromEntries(Object.entries(entries ?? {}).filter(([key]) => !key.startsWith(PREFIX)));
}

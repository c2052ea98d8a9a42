// Which collector, if any, a Pod asks for as its sidecar.
import { Namespace } from "../../../kube/kinds.ts";
import { keyOf, type Metadata, narrow, type ObjectKey, parseKey } from "../../../kube/objects.ts";
import { unlessForbidden } from "../../../runtime/cache/watches.ts";
import type { Policy } from "../../../runtime/feature.ts";
import type { View } from "../../../runtime/view.ts";
import { OpenTelemetryCollector } from "../api/resource.ts";
import { INJECT } from "./keys.ts";

export const NamespaceMetadata = narrow(Namespace, { name: "sidecars", metadataOnly: true });

export type Choice =
  | { readonly outcome: "unasked" | "declined" }
  | { readonly outcome: "chosen"; readonly collector: ObjectKey }
  /** `concerns` lists the collectors that should report it. */
  | { readonly outcome: "failed"; readonly why: string; readonly concerns: readonly string[] };

/** The Pod's annotation wins, except that its `true` lets the namespace name the collector. */
export function requestOf(ofPod = "", ofNamespace = ""): string {
  const defers = ofPod.toLowerCase() === "true" && ofNamespace !== "" && ofNamespace.toLowerCase() !== "false";
  return defers ? ofNamespace : ofPod || ofNamespace;
}

function namespaceRequest(view: View, name: string): string {
  return unlessForbidden(() => view.get(NamespaceMetadata, { name }))?.metadata.annotations?.[INJECT] ?? "";
}

function sidecarsIn(view: View, namespace: string): string[] {
  return view
    .list(OpenTelemetryCollector, { namespace })
    .filter(({ spec, metadata }) => spec?.mode === "sidecar" && !metadata.deletionTimestamp)
    .map(({ metadata }) => metadata.name);
}

export function choose({ namespace = "", annotations }: Metadata, view: View, policy: Policy): Choice {
  const request = requestOf(annotations?.[INJECT], view.derive(namespaceRequest, namespace));
  if (request === "") return { outcome: "unasked" };
  if (request.toLowerCase() === "false") return { outcome: "declined" };
  const failed = (why: string, ...concerns: string[]): Choice => ({ outcome: "failed", why, concerns });
  if (request.toLowerCase() === "true") {
    const names = view.derive(sidecarsIn, namespace);
    const [name] = names;
    if (name === undefined) return failed(`namespace ${namespace} has no collector in mode sidecar`);
    if (names.length === 1) return { outcome: "chosen", collector: { namespace, name } };
    const why = `"true" could mean any of ${names.join(", ")}; name one`;
    return failed(why, ...names.map((each) => keyOf({ namespace, name: each })));
  }
  const named = parseKey(request);
  const collector = { namespace: named.namespace || namespace, name: named.name };
  const key = keyOf(collector);
  if (collector.namespace !== namespace && !policy.trusts(collector.namespace))
    return failed(`the tenant policy does not let namespace ${collector.namespace} lend a sidecar`, key);
  if (!view.derive(sidecarsIn, collector.namespace).includes(collector.name))
    return failed(`there is no collector ${key} in mode sidecar`);
  return { outcome: "chosen", collector };
}

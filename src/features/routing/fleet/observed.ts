// The collectors as they are.
import { Job, Node, Pod, Service } from "../../../kube/kinds.ts";
import { type Labels, narrow } from "../../../kube/objects.ts";
import { fromLabels } from "../../../kube/selectors.ts";
import type { View } from "../../../runtime/view.ts";
import type { Role } from "../api/names.ts";

const PART_OF = ["app.kubernetes.io/part-of", "signalbox-telemetry"] as const;
const OURS = { name: "telemetry", labelSelector: PART_OF.join("=") };

export const COMPONENT = "app.kubernetes.io/component";

/** On a Pod template and its Pods: a digest of the rest of the template. */
export const TEMPLATE_DIGEST = "checksum/template";

export function labelsOf(component: Role | "validation" | "rollout"): Labels {
  return { [PART_OF[0]]: PART_OF[1], [COMPONENT]: component };
}

export const OurJobs = narrow(Job, OURS, ({ spec: _, ...job }) => job);
export const OurServices = narrow(Service, OURS);
export const OurPods = narrow(Pod, OURS, (pod) => ({
  ...pod,
  spec: { containers: [], nodeName: pod.spec?.nodeName, volumes: pod.spec?.volumes },
}));

export const NodeStates = narrow(
  Node,
  { name: "readiness" },
  ({ apiVersion, kind, metadata: { name, uid, resourceVersion }, status }) => ({
    apiVersion,
    kind,
    metadata: { name, uid, resourceVersion },
    status: {
      conditions: status?.conditions
        ?.filter(({ type }) => type === "Ready")
        .map(({ type, status }) => ({ type, status })),
    },
  }),
);

export function isReady({ status }: Pod | Node): boolean {
  return Boolean(status?.conditions?.some((condition) => condition.type === "Ready" && condition.status === "True"));
}

export function unreadyNodes(view: View): string[] {
  return view.list(NodeStates).flatMap((node) => (isReady(node) ? [] : [node.metadata.name]));
}

export function ownAddresses(view: View, namespace: string): string[] {
  return view
    .list(OurServices, { namespace })
    .flatMap(({ spec }) => spec?.clusterIPs?.filter((address) => address !== "None") ?? []);
}

/** Without those that have ended, or whose node is down: nothing should wait for them. */
export function livePods(view: View, namespace: string, role: Role): Pod[] {
  const down = view.derive(unreadyNodes);
  return view
    .list(OurPods, { namespace, selector: fromLabels(labelsOf(role)) })
    .filter(
      ({ spec, status }) =>
        !down.includes(spec?.nodeName ?? "") && status?.phase !== "Failed" && status?.phase !== "Succeeded",
    );
}

export function isLeaving({ metadata }: Pod): boolean {
  return metadata.deletionTimestamp !== undefined;
}

export function secretsMountedBy({ spec }: Pod): string[] {
  return (spec?.volumes ?? []).flatMap(({ secret, projected }) =>
    [secret?.secretName, ...(projected?.sources ?? []).map((source) => source.secret?.name)].flatMap(
      (name) => name ?? [],
    ),
  );
}

export type Health = "ready" | "rolling" | "down";

export function healthOf(view: View, namespace: string, role: Role): Health {
  const pods = livePods(view, namespace, role);
  const staying = pods.filter((pod) => !isLeaving(pod));
  if (staying.length > 0 && staying.every(isReady)) return "ready";
  const versions = new Set(pods.map(({ metadata }) => metadata.annotations?.[TEMPLATE_DIGEST]));
  return versions.size > 1 || pods.some(isLeaving) ? "rolling" : "down";
}

// How data comes to carry the namespace that it really came from.
import type { Signal } from "../api/names.ts";
import type { Component, Input } from "../destination.ts";
import { filter, INPUT_KEY, INTERNAL, LABEL_PREFIX, literal, NAMESPACE, resourceAttribute, transform } from "./ottl.ts";

const WORKLOADS = ["deployment", "statefulset", "daemonset", "job", "cronjob"];
const POD_UID = "k8s.pod.uid";

/** A sender may state its Pod's UID here. It is then stamped only once that very Pod is known at its address. */
export const SENDER_UID = `${INTERNAL}pod.uid`;

const NODE_LABELS = {
  "cloud.region": "topology.kubernetes.io/region",
  "cloud.availability_zone": "topology.kubernetes.io/zone",
  "host.type": "node.kubernetes.io/instance-type",
  "host.arch": "kubernetes.io/arch",
};

const LOOKUP = {
  extract: {
    metadata: [POD_UID, ...["namespace", "pod", "node", ...WORKLOADS].map((kind) => `k8s.${kind}.name`)],
    labels: [
      // All of them, so that no agent has to restart when a route starts to match on another.
      { from: "pod", key_regex: "(.*)", tag_name: `${LABEL_PREFIX}$1` },
      ...Object.entries(NODE_LABELS).map(([name, key]) => ({ from: "node", key, tag_name: name })),
    ],
  },
  wait_for_metadata: true,
  wait_for_metadata_timeout: "2m",
  // The default leaves out Pods named like Jaeger's.
  exclude: { pods: [{ name: "^$" }] },
};

const BY_UID = { from: "resource_attribute", name: POD_UID };
const BY_CONNECTION = { from: "connection" };

export const LOOK_UP_BY_CONNECTION: Component = {
  id: "k8s_attributes/_connection",
  config: {
    ...LOOKUP,
    pod_association: [{ sources: [BY_CONNECTION, BY_UID] }, { sources: [BY_CONNECTION] }],
    // A Pod that has finished or gone has given up its address.
    pod_delete_grace_period: "0s",
    filter: {
      node_from_env_var: "NODE_NAME",
      fields: ["Succeeded", "Failed"].map((value) => ({ key: "status.phase", op: "not-equals", value })),
    },
  },
};

export const LOOK_UP_BY_UID: Component = {
  id: "k8s_attributes/_uid",
  config: { ...LOOKUP, pod_association: [{ sources: [BY_UID] }], filter: { node_from_env_var: "NODE_NAME" } },
};

/** Unlike `delete_key`, this removes every copy of a key that was sent twice. */
function removeKeys(pattern: string): string {
  return `delete_matching_keys(resource.attributes, ${literal(pattern)})`;
}

/** The lookup keeps what a sender has set, so all that it would set is removed first. */
export function scrubClaims(signal: Signal): Component {
  const kinds = ["namespace", "pod", "node", "replicaset", ...WORKLOADS].join("|");
  const stated = resourceAttribute(SENDER_UID);
  const statements = [
    removeKeys(`^k8s[.](${kinds})[.]`),
    `set(${resourceAttribute(POD_UID)}, ${stated}) where IsString(${stated})`,
    removeKeys("^signalbox[.]"),
  ];
  return transform("_scrub", signal, "propagate", [{ statements }]);
}

/** Discovery names the Service's namespace, but an EndpointSlice can point at any Pod. Only the Pod's own counts. */
export const SCRUB_DISCOVERED = transform("_discovered", "metrics", "propagate", [
  { statements: [removeKeys("^(k8s[.]namespace|signalbox)[.]")] },
]);

/** `Len` of nothing is an error, so a Pod that is not known yet gets an answer that makes it send again. */
export function refuseUnknown(signal: Signal): Component {
  return filter("_known", signal, "propagate", [`Len(${NAMESPACE}) == 0`]);
}

export function markInput(input: Input): Component {
  return {
    id: `resource/_from_${input}`,
    config: { attributes: [{ action: "upsert", key: INPUT_KEY, value: input }] },
  };
}

// The cluster rights that a config's components need.
import type { PolicyRule } from "../../../kube/generated/types.ts";
import type { JsonObject } from "../../../kube/json.ts";
import { type Config, enabled, listAt, mapAt, type Section, valueAt } from "../api/config.ts";

const READ = ["get", "list", "watch"];

function rule(group: string, resources: string, verbs: readonly string[] = READ): PolicyRule {
  return { apiGroups: [group], resources: resources.split(" "), verbs: [...verbs] };
}

const when = (condition: unknown, ...rules: PolicyRule[]): PolicyRule[] => (condition ? rules : []);

type Needs = (body: JsonObject) => PolicyRule[];

const podAttributes: Needs = (body) => {
  const verbs = ["get", "watch", "list"];
  const fields = listAt(body, "extract", "metadata").map(String);
  const needsOwners =
    fields.length === 0 || fields.some((field) => /^(k8s\.deployment\.(name|uid)|service\.name)$/.test(field));
  return [
    rule("", "pods namespaces", verbs),
    ...when(needsOwners, rule("apps", "replicasets", verbs)),
    ...when(
      fields.some((field) => field.includes("k8s.node")),
      rule("", "nodes", verbs),
    ),
  ];
};

const detection: Needs = (body) =>
  listAt(body, "detectors").flatMap((detector) => [
    ...when(detector === "k8snode", rule("", "nodes", ["get", "list"])),
    ...when(
      detector === "openshift",
      rule("config.openshift.io", "infrastructures infrastructures/status", ["get", "watch", "list"]),
    ),
  ]);

const kubelet: Needs = (body) => {
  const usesLimits = Object.entries(mapAt(body, "metrics")).some(
    ([name, metric]) =>
      /^k8s\.(container|pod)\.(cpu|memory)_(limit|request)_utilization$/.test(name) &&
      valueAt(metric, "enabled") === true,
  );
  const readsPods = usesLimits || listAt(body, "extra_metadata_labels").length > 0;
  return [rule("", "nodes/stats", ["get"]), ...when(readsPods, rule("", "nodes/proxy", ["get"]))];
};

const cluster: Needs = (body) => [
  rule(
    "",
    "events namespaces namespaces/status nodes nodes/spec persistentvolumeclaims persistentvolumes pods pods/status " +
      "replicationcontrollers replicationcontrollers/status resourcequotas services",
  ),
  rule("apps", "daemonsets deployments replicasets statefulsets"),
  rule("extensions", "daemonsets deployments replicasets"),
  rule("batch", "jobs cronjobs"),
  rule("autoscaling", "horizontalpodautoscalers"),
  ...when(body.distribution === "openshift", rule("quota.openshift.io", "clusterresourcequotas")),
];

const objects: Needs = (body) =>
  listAt(body, "objects").flatMap((object) => {
    const { group = "", name, mode } = mapAt(object);
    if (typeof name !== "string" || typeof group !== "string" || name === "") return [];
    const verbs = [
      "list",
      ...(mode === "watch" ? ["watch"] : []),
      ...(mode === "pull" && name !== "events" ? ["get"] : []),
    ];
    return [{ apiGroups: [group], resources: [name], verbs }];
  });

const observer: Needs = (body) =>
  ["pods", "services", "nodes"].flatMap((resource) =>
    when(body[`observe_${resource}`] === true, rule("", resource, ["list", "watch"])),
  );

const NEEDS: readonly (readonly [Section, types: readonly string[], Needs])[] = [
  ["receivers", ["kubeletstats", "kubelet_stats"], kubelet],
  ["receivers", ["k8s_cluster"], cluster],
  ["receivers", ["k8s_events"], () => [rule("", "events")]],
  ["receivers", ["k8sobjects", "k8s_objects"], objects],
  ["processors", ["k8sattributes", "k8s_attributes"], podAttributes],
  ["processors", ["resourcedetection", "resource_detection"], detection],
  ["extensions", ["k8s_observer"], observer],
  [
    "extensions",
    ["k8s_leader_elector"],
    () => [rule("coordination.k8s.io", "leases", [...READ, "create", "update", "patch", "delete"])],
  ],
];

/** In an order that depends only on the config. */
export function rulesOf(config: Config): PolicyRule[] {
  return (["receivers", "processors", "extensions"] as const).flatMap((section) =>
    enabled(config, section).flatMap(
      ({ type, body }) => NEEDS.find(([its, types]) => its === section && types.includes(type))?.[2](body) ?? [],
    ),
  );
}

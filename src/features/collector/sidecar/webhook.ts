import type { Client } from "../../../kube/client.ts";
import { tolerate } from "../../../kube/errors.ts";
import { isRecord } from "../../../kube/json.ts";
import { ConfigMap, type Pod, ReplicaSet } from "../../../kube/kinds.ts";
import { controllerOf, type KubeObject, keyOf, type Labels } from "../../../kube/objects.ts";
import { formatSelector, fromLabels } from "../../../kube/selectors.ts";
import { parseYaml } from "../../../kube/yaml.ts";
import type { Parsing } from "../../../runtime/api/parse.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { Verdict, Webhook } from "../../../runtime/feature.ts";
import { formatProblems } from "../../../runtime/problems.ts";
import { APP, MANAGER, selectorLabels } from "../../../workloads/otel/metadata.ts";
import { type Checked, checkStored } from "../api/checks.ts";
import { COLLECTOR_COMPONENT, OpenTelemetryCollector } from "../api/resource.ts";
import { blueprintOf } from "../blueprint.ts";
import { CONFIG_FILE, newestFirst } from "../config-maps.ts";
import type { CollectorSettings } from "../settings.ts";
import { choose, NamespaceMetadata } from "./choice.ts";
import { hasSidecar, sidecarOf, withoutSidecar, withSidecar } from "./injection.ts";

/** The first minor version of Kubernetes that keeps an init container running by default. */
const NATIVE_SIDECARS_SINCE = 29;

async function ownersOf(pod: Pod, client: Client): Promise<Labels> {
  const replicaSet = controllerOf(pod);
  if (replicaSet?.kind !== ReplicaSet.kind) return {};
  const key = { namespace: pod.metadata.namespace, name: replicaSet.name };
  const live = await client.get(ReplicaSet, key).catch(tolerate(403));
  const deployment = live && controllerOf(live);
  return {
    "k8s.replicaset.name": replicaSet.name,
    "k8s.replicaset.uid": replicaSet.uid,
    ...(deployment?.kind === "Deployment" && {
      "k8s.deployment.name": deployment.name,
      "k8s.deployment.uid": deployment.uid,
    }),
  };
}

/** The collector with the last config that was accepted, which is the one in its newest ConfigMap. */
async function withLastGoodConfig(stored: Custom<object>, client: Client): Promise<KubeObject> {
  const { metadata } = stored;
  const labelSelector = formatSelector(fromLabels(selectorLabels(metadata, COLLECTOR_COMPONENT)));
  const all = await client.list(ConfigMap, { namespace: metadata.namespace, labelSelector });
  const [newest] = newestFirst(all.filter((each) => controllerOf(each)?.uid === metadata.uid));
  const config = parseYaml(newest?.data?.[CONFIG_FILE] ?? "");
  const repaired: Custom<object> = { ...stored, spec: { ...stored.spec, config } };
  return isRecord(config) ? repaired : stored;
}

const skipped = (why: string): Verdict => ({ warnings: [`No OpenTelemetry sidecar was added: ${why}`] });

export function sidecarWebhook(settings: CollectorSettings): Webhook {
  const { policy } = settings;
  let native: boolean | undefined;
  const isNative = async (client: Client): Promise<boolean> => {
    if (native !== undefined) return native;
    const { minor } = await client.json<{ minor: string }>({ method: "GET", path: "/version" });
    native = !(Number.parseInt(minor, 10) < NATIVE_SIDECARS_SINCE);
    return native;
  };
  const usable = async (stored: Custom<object>, client: Client): Promise<Parsing<Checked>> => {
    const checked = checkStored(stored, policy);
    return checked.ok ? checked : checkStored(await withLastGoodConfig(stored, client), policy);
  };
  return {
    name: "sidecar",
    path: "/mutate-v1-pod",
    type: "mutating",
    rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: ["pods"], operations: ["CREATE"] }],
    fails: "open",
    // A collector's own container has the sidecar's name, and `false` on its namespace must not remove it.
    objectSelector: { matchExpressions: [{ key: APP.managedBy, operator: "NotIn", values: [MANAGER] }] },
    reads: [OpenTelemetryCollector, NamespaceMetadata],
    rights: [{ apiGroups: ["apps"], resources: [ReplicaSet.plural], verbs: ["get"] }],
    neededFor: "sidecar injection",
    async review({ object, namespace }, { client, read }) {
      const given = object as Pod;
      const pod = { ...given, metadata: { ...given.metadata, namespace } };
      const choice = await read((view) => choose(pod.metadata, view, policy));
      if (hasSidecar(pod)) return choice.outcome === "declined" ? { object: withoutSidecar(given) } : {};
      if (choice.outcome === "failed") return skipped(`${choice.why}.`);
      if (choice.outcome !== "chosen") return {};
      const stored = await read((view) => view.get(OpenTelemetryCollector, choice.collector));
      if (!stored) return skipped(`${keyOf(choice.collector)} is gone.`);
      const checked = await usable(stored, client);
      if (!checked.ok) return skipped(`in ${keyOf(choice.collector)}, ${formatProblems(checked.problems)}`);
      const surroundings = { owners: await ownersOf(pod, client), native: await isNative(client) };
      return { object: withSidecar(pod, sidecarOf(blueprintOf(checked.value, settings)), surroundings) };
    },
  };
}

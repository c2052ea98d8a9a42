// The chart's values. Helm checks them against the JSON schema made from this.
import * as z from "zod";

const anything = z.record(z.string(), z.unknown());
const strings = z.record(z.string(), z.string());
const name = z
  .string()
  .max(63)
  .regex(/^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/);
const replicas = z.int().min(1);

/** Helm removes a key that is set to null, so none can be required. */
const section = (shape: z.ZodRawShape): z.ZodType => z.strictObject(shape).partial();

const placement = {
  extraArgs: z.array(z.string()).describe("Further flags."),
  env: z.array(anything).describe("Environment variables, as in a container."),
  resources: anything.describe("Requests and limits."),
  nodeSelector: strings.describe("The nodes to run on."),
  tolerations: z.array(anything).describe("The taints to tolerate."),
  priorityClassName: z.string().describe("The Pods' priority class."),
};

const feature = section({
  enabled: z.boolean().describe("Run its controllers, and grant its rights."),
  replicas: replicas.describe("With deploymentPerFeature, in place of the common value."),
  resources: anything.describe("With deploymentPerFeature, in place of the common value."),
});

const fluentd = section({
  enabled: z.boolean().describe("Run Fluentd and its config reloader on every node."),
  image: z.string().min(1).describe("An image built from the Dockerfile's fluentd target, with its tag."),
  namespace: name.or(z.literal("")).describe("An existing namespace that admits host paths. The release's, if empty."),
  id: z.string().describe("Part of the names of position and buffer files. RELEASE-fluentd, if empty."),
  datasource: z.enum(["crd", "default", "multimap"]).describe("Where tenants keep their config."),
  crdMigrationMode: z.boolean().describe("Read FluentdConfigs as well as ConfigMaps."),
  labelSelector: z.string().describe("Which ConfigMaps multimap reads."),
  adminNamespace: name.describe("The namespace whose config is unrestricted."),
  binary: z.string().min(1).describe("The command that runs Fluentd in the image, split at spaces."),
  validate: z.boolean().describe("Try each tenant's config in that Fluentd before using it."),
  readSecrets: z.boolean().describe("Let configs use their own namespace's Secrets, by a right to read all Secrets."),
  kubeletRoot: z.string().startsWith("/").describe("Kubelet's folder on the nodes."),
  reloaderResources: anything.describe("Requests and limits of the reloader."),
  ...placement,
});

export function valuesSchema(features: readonly string[]): object {
  const values = section({
    image: section({
      repository: z.string().min(1).describe("Where you pushed the image."),
      tag: z.string().describe("The chart's appVersion, if empty."),
      pullPolicy: z.enum(["Always", "IfNotPresent", "Never"]),
    }),
    imagePullSecrets: z.array(z.strictObject({ name: z.string() })).describe("For the chart's own Pods."),
    imageRegistry: z.string().describe("A mirror for the default images of the workloads that Signalbox makes."),
    features: section(Object.fromEntries(features.map((key) => [key, feature]))),
    deploymentPerFeature: z.boolean().describe("Give each feature its own Deployment and ServiceAccount."),
    crds: section({
      install: z.literal([true, false, "adopt"]).describe("Let the operator install and upgrade CRDs."),
      inChart: z.boolean().describe("Also render the CRDs, marked to be kept."),
    }),
    tenantPolicy: z.enum(["compatible", "strict"]).describe("How far the authors of resources are trusted."),
    trustedNamespaces: z.array(name).describe("Those that the strict policy does not restrict."),
    automaticRbac: z.boolean().describe("Make the roles that collectors' components need."),
    aggregateRoles: z.boolean().describe("Add the enabled kinds to the view, edit and admin roles."),
    watchNamespaces: z.array(name).describe("Watch, and have rights in, only these."),
    watchNamespaceSelector: z.string().describe("Watch the namespaces with these labels."),
    replicas: replicas.describe("Of each Deployment. One works and the rest stand by, unless autoShard is set."),
    autoShard: z.boolean().describe("Divide the work among the replicas."),
    shards: z
      .array(z.strictObject({ name, labelSelector: z.string().min(1) }))
      .describe("A Deployment for each, which reconciles the resources with those labels."),
    ...placement,
    affinity: anything.describe("The Pods' affinity."),
    podLabels: strings.describe("Further labels for the Pods."),
    podAnnotations: strings.describe("Annotations for the Pods."),
    podMonitor: section({
      enabled: z.boolean().describe("Have the Prometheus operator scrape Signalbox."),
      labels: strings.describe("The labels that your Prometheus selects."),
    }),
    fluentd,
    global: anything.describe("Set by a parent chart, and unused."),
  });
  return z.toJSONSchema(values, { target: "draft-7" });
}

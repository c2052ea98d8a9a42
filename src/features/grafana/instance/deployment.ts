import type { Container, DeploymentSpec, EnvVar } from "../../../kube/generated/types.ts";
import { compareText, sha256 } from "../../../kube/json.ts";
import { ConfigMap, Deployment, Secret } from "../../../kube/kinds.ts";
import { type KubeObject, manifest } from "../../../kube/objects.ts";
import type { View } from "../../../runtime/view.ts";
import { ADMIN_PASSWORD, ADMIN_USER, childNames, type Grafana } from "../api/grafana.ts";
import type { GrafanaSettings } from "../settings.ts";
import { httpPort, PATHS } from "./ini.ts";
import { childMetadata, overridden } from "./overrides.ts";
import { pin } from "./pin.ts";

export const ALERTING_PORT = 9094;

const CONTAINER = "grafana";
const INI_PATH = "/etc/grafana/grafana.ini";
const CHECKSUM = "checksum/secrets";
const USER_ID = 10_001;
const REPOSITORY = "docker.io/grafana/grafana";

export interface Release {
  readonly image: string;
  /** The tag, if the image is Grafana's own. */
  readonly version: string | undefined;
}

export interface PodInputs {
  readonly image: string;
  readonly ini: string;
  readonly plugins: string;
  /** OpenShift assigns user ids itself. */
  readonly openShift: boolean;
}

export function releaseOf({ spec }: Grafana, running: Deployment | undefined, settings: GrafanaSettings): Release {
  const { version } = spec;
  const { mirrored } = settings.policy;
  if (version) return { version, image: /[:/@]/.test(version) ? version : mirrored(`${REPOSITORY}:${version}`) };
  const kept = running?.spec?.template.spec?.containers.find(({ name }) => name === CONTAINER)?.image;
  const image = kept ?? settings.image;
  return { image, version: /(?:^|\/)grafana\/grafana:([^@]+)$/.exec(image)?.[1] };
}

const hasDefaultSecurity = ({ spec }: Grafana, level: "Pod" | "Container"): boolean =>
  spec.disableDefaultSecurityContext !== "All" && spec.disableDefaultSecurityContext !== level;

function container(grafana: Grafana, { image, ini, plugins, openShift }: PodInputs): Container {
  const names = childNames(grafana.metadata.name);
  const port = httpPort(grafana.spec.config);
  const fromSecret = (key: string): EnvVar => ({
    name: key,
    valueFrom: { secretKeyRef: { name: names.adminSecret, key } },
  });
  return {
    name: CONTAINER,
    image,
    imagePullPolicy: "IfNotPresent",
    args: [`-config=${INI_PATH}`],
    ports: [
      { name: "grafana-http", containerPort: port, protocol: "TCP" },
      { name: "grafana-alert", containerPort: ALERTING_PORT, protocol: "TCP" },
    ],
    env: [
      { name: "CONFIG_HASH", value: sha256(ini) },
      { name: "GF_INSTALL_PLUGINS", ...(plugins && { value: plugins }) },
      { name: "POD_IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
      ...(grafana.spec.disableDefaultAdminSecret ? [] : [ADMIN_USER, ADMIN_PASSWORD].map(fromSecret)),
    ],
    resources: { requests: { cpu: "100m", memory: "256Mi" }, limits: { memory: "1Gi" } },
    volumeMounts: [
      { name: names.ini, mountPath: INI_PATH, subPath: "grafana.ini" },
      { name: "grafana-data", mountPath: PATHS.data },
      { name: "grafana-logs", mountPath: PATHS.logs },
      { name: "grafana-tmp", mountPath: "/tmp" },
    ],
    readinessProbe: { httpGet: { path: "/api/health", port }, timeoutSeconds: 3, failureThreshold: 1 },
    ...(hasDefaultSecurity(grafana, "Container") && {
      securityContext: {
        runAsNonRoot: true,
        readOnlyRootFilesystem: true,
        privileged: false,
        allowPrivilegeEscalation: false,
        capabilities: { drop: ["ALL"] },
        ...(!openShift && { runAsUser: USER_ID, runAsGroup: USER_ID }),
      },
    }),
  };
}

function defaultSpec(grafana: Grafana, inputs: PodInputs): DeploymentSpec {
  const names = childNames(grafana.metadata.name);
  const labels = { app: grafana.metadata.name };
  return {
    selector: { matchLabels: labels },
    template: {
      metadata: { name: names.deployment, labels },
      spec: {
        serviceAccountName: names.serviceAccount,
        ...(hasDefaultSecurity(grafana, "Pod") && { securityContext: { seccompProfile: { type: "RuntimeDefault" } } }),
        containers: [container(grafana, inputs)],
        volumes: [
          { name: names.ini, configMap: { name: names.ini } },
          ...["grafana-logs", "grafana-data", "grafana-tmp"].map((name) => ({ name, emptyDir: {} })),
        ],
      },
    },
  };
}

/** The Secrets and ConfigMaps that the override hands to the Pod, as `secret/name` and `configmap/name`. */
function referencesOf({ spec }: Grafana): string[] {
  const { containers = [], initContainers = [], volumes = [] } = spec.deployment?.spec?.template?.spec ?? {};
  const pairs = [
    ...[...containers, ...initContainers].flatMap(({ env = [], envFrom = [] }) => [
      ...env.map(({ valueFrom }) => [valueFrom?.secretKeyRef?.name, valueFrom?.configMapKeyRef?.name]),
      ...envFrom.map(({ secretRef, configMapRef }) => [secretRef?.name, configMapRef?.name]),
    ]),
    ...volumes.map(({ secret, configMap }) => [secret?.secretName, configMap?.name]),
  ];
  const named = pairs.flatMap(([secret, configMap]) => [
    ...(secret ? [`secret/${secret}`] : []),
    ...(configMap ? [`configmap/${configMap}`] : []),
  ]);
  return [...new Set(named)];
}

function versionsOf(view: View, { metadata }: Grafana, references: readonly string[]): string[] {
  return references.flatMap((reference) => {
    const [kind, name = ""] = reference.split("/");
    const key = { namespace: metadata.namespace, name };
    const object: KubeObject | undefined = kind === "secret" ? view.get(Secret, key) : view.get(ConfigMap, key);
    return object ? [`${reference}=${object.metadata.resourceVersion ?? ""}`] : [];
  });
}

export function deployment(
  view: View,
  grafana: Grafana,
  running: Deployment | undefined,
  inputs: PodInputs,
): Deployment {
  const names = childNames(grafana.metadata.name);
  const spec = overridden(grafana, "deployment", "DeploymentSpec", defaultSpec(grafana, inputs));
  // Adopting or relabelling one of our own children changes its version, which must not restart the Pod.
  const own = [`secret/${names.adminSecret}`, `configmap/${names.ini}`, `configmap/${names.plugins}`];
  const references = referencesOf(grafana);
  const foreign = references.filter((reference) => !own.includes(reference));
  const versions = versionsOf(view, grafana, foreign).sort(compareText);
  const pinned = foreign.length < references.length ? pin(running, versions) : undefined;
  const kept = pinned?.holds ? running?.spec?.template.metadata?.annotations?.[CHECKSUM] : undefined;
  const checksum = kept ?? (versions.length > 0 ? sha256(versions.join("")) : "");
  const { metadata } = spec.template;
  const annotations = { ...metadata?.annotations, [CHECKSUM]: checksum };
  return manifest(Deployment, {
    metadata: childMetadata(grafana, names.deployment, grafana.spec.deployment, pinned?.notes),
    spec: { ...spec, template: { ...spec.template, metadata: { ...metadata, annotations } } },
  });
}

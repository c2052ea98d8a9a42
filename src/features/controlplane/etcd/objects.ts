// The Kubernetes objects of the built-in etcd.
import type { EnvVar } from "../../../kube/generated/types.ts";
import { canonicalJson, isRecord } from "../../../kube/json.ts";
import { ConfigMap, Service, type StatefulSet } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import { canonicalQuantity } from "../../../kube/quantity.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { Problem } from "../../../runtime/problems.ts";
import type { EtcdSpec, EtcdStatus } from "../api/components.ts";
import {
  COMPONENT_NAME_LABEL,
  ETCD_CLIENT_PORT,
  ETCD_PEER_PORT,
  ETCD_VOLUME,
  etcdClientService,
  MEMBER_ORDINALS,
  memberHost,
  memberName,
  peerUrl,
  roleLabels,
  secretName,
  serviceHost,
  type Tenant,
  workloadName,
} from "../api/names.ts";
import type { Arguments, CommandLine } from "../components/arguments.ts";
import { patchedService } from "../components/patches.ts";
import { metadataOf, mounted, PKI_DIRECTORY as PKI, probes, type Workload } from "../components/workload.ts";
import type { Settings } from "../settings.ts";
import { atLeast } from "../versions.ts";
import type { VolumeRecord } from "./membership.ts";

export const VOLUME_PATH = "/var/lib/etcd";
/** Below the volume's root, which etcd may not own, and beside which a restore prepares its replacement. */
export const DATA_PATH = `${VOLUME_PATH}/data`;

const HEALTH_PORT = 2381;
const DEFAULT_SIZE = "8Gi";

/** One address that stays the same as members come and go, so that scaling etcd restarts no API server. */
export function etcdAddresses(tenant: Tenant): NonNullable<EtcdStatus["addresses"]> {
  return [{ hostname: serviceHost(tenant, etcdClientService(tenant)), port: ETCD_CLIENT_PORT }];
}

export function servicesOf(
  tenant: Tenant,
  { metadata, spec }: Custom<EtcdSpec>,
  size: number,
  { policy }: Settings,
): Service[] {
  const selector = { [COMPONENT_NAME_LABEL]: metadata.name, ...roleLabels(tenant, "etcd") };
  const client = { name: "client", port: ETCD_CLIENT_PORT, protocol: "TCP" };
  const peer = { name: "peer", port: ETCD_PEER_PORT, protocol: "TCP" };
  const peers = manifest(Service, {
    metadata: metadataOf(tenant, "etcd"),
    spec: { clusterIP: "None", publishNotReadyAddresses: true, selector, ports: [client, peer] },
  });
  const clients = manifest(Service, {
    metadata: metadataOf(tenant, "etcd", etcdClientService(tenant)),
    // With no other member to turn to, waiting for a probe would only lengthen each start.
    spec: { selector, ports: [client], publishNotReadyAddresses: size === 1 || undefined },
  });
  return [peers, patchedService(clients, spec.patches, policy.trusts(tenant.namespace))];
}

/** What a member with an empty volume needs to know. It is kept out of the Pod template, so changing it restarts nothing. */
export interface Bootstrap {
  readonly ordinals: readonly number[];
  /** Once true, a member with an empty volume fails rather than found a new, empty cluster. */
  readonly founded: boolean;
  readonly volumes: VolumeRecord;
}

export function bootstrapName(tenant: Tenant): string {
  return `${workloadName(tenant, "etcd")}-members`;
}

export function bootstrapMap(tenant: Tenant, { ordinals, founded, volumes }: Bootstrap): ConfigMap {
  const names = ordinals.map((ordinal) => memberName(tenant, ordinal));
  return manifest(ConfigMap, {
    metadata: metadataOf(tenant, "etcd", bootstrapName(tenant)),
    data: {
      cluster: names.map((name) => `${name}=${peerUrl(tenant, name)}`).join(","),
      state: founded ? "existing" : "new",
      volumes: canonicalJson(volumes),
    },
  });
}

function parseVolumes(text = "{}"): VolumeRecord {
  try {
    const value: unknown = JSON.parse(text);
    return isRecord(value) ? (value as VolumeRecord) : {};
  } catch {
    return {};
  }
}

export function readBootstrap(map: ConfigMap | undefined): Bootstrap {
  const { cluster = "", state, volumes } = map?.data ?? {};
  const ordinals = MEMBER_ORDINALS.filter((ordinal) => cluster.includes(`-${ordinal}=`));
  return { ordinals, founded: state === "existing", volumes: parseVolumes(volumes) };
}

function commandLine(tenant: Tenant, version: string): CommandLine {
  const tls = (prefix: string): Arguments => ({
    [`${prefix}cert-file`]: `${PKI}/member/tls.crt`,
    [`${prefix}key-file`]: `${PKI}/member/tls.key`,
    [`${prefix}trusted-ca-file`]: `${PKI}/ca/tls.crt`,
    [`${prefix}client-cert-auth`]: true,
  });
  return {
    fixed: {
      name: "$(POD_NAME)",
      "data-dir": DATA_PATH,
      "listen-client-urls": `https://0.0.0.0:${ETCD_CLIENT_PORT}`,
      "listen-peer-urls": `https://0.0.0.0:${ETCD_PEER_PORT}`,
      "listen-metrics-urls": `http://0.0.0.0:${HEALTH_PORT}`,
      "advertise-client-urls": `https://${memberHost(tenant, "$(POD_NAME)")}:${ETCD_CLIENT_PORT}`,
      "initial-advertise-peer-urls": peerUrl(tenant, "$(POD_NAME)"),
      "initial-cluster": "$(MEMBERS_CLUSTER)",
      "initial-cluster-state": "$(MEMBERS_STATE)",
      "force-new-cluster": undefined,
      "config-file": undefined,
      ...tls(""),
      ...tls("peer-"),
    },
    defaults: {
      // A peer's certificate is still checked against this etcd's own CA. The reverse lookup of its address, which this
      // skips, lags behind every Pod restart.
      [`${atLeast(version, "3.7.0") ? "" : "experimental-"}peer-skip-client-san-verification`]: true,
      "pre-vote": true,
      "snapshot-count": 10_000,
    },
  };
}

type Storage = { readonly size: string; readonly storageClassName: string | undefined };

/** A StatefulSet's claim template cannot change, so the one in use wins. */
export function storageOf(spec: EtcdSpec, live: StatefulSet | undefined): { storage: Storage; warnings: Problem[] } {
  const size = canonicalQuantity(spec.storage?.size ?? DEFAULT_SIZE);
  const wanted = { size, storageClassName: spec.storage?.storageClassName };
  const claim = live?.spec?.volumeClaimTemplates?.[0]?.spec;
  if (!claim) return { storage: wanted, warnings: [] };
  const storage = { size: String(claim.resources?.requests?.storage), storageClassName: claim.storageClassName };
  if (canonicalJson(storage) === canonicalJson(wanted)) return { storage, warnings: [] };
  const remedy =
    "Resize the claims themselves, then delete the StatefulSet with --cascade=orphan to have it made again.";
  return { storage, warnings: [{ field: "spec.storage", problem: "differs from the volumes in use", remedy }] };
}

export function workloadOf(tenant: Tenant, version: string, replicas: number, storage: Storage): Workload {
  const fromBootstrap = (name: string, key: string): EnvVar => ({
    name,
    valueFrom: { configMapKeyRef: { name: bootstrapName(tenant), key } },
  });
  const claim = {
    accessModes: ["ReadWriteOnce"],
    storageClassName: storage.storageClassName,
    resources: { requests: { storage: storage.size } },
  };
  return {
    program: "etcd",
    commandLine: commandLine(tenant, version),
    replicas,
    requests: { cpu: "100m", memory: "100Mi" },
    secrets: [
      mounted(secretName(tenant, "etcdAuthority"), "ca", ["tls.crt"]),
      mounted(secretName(tenant, "etcdMember"), "member"),
    ],
    container: {
      env: [
        { name: "POD_NAME", valueFrom: { fieldRef: { fieldPath: "metadata.name" } } },
        fromBootstrap("MEMBERS_CLUSTER", "cluster"),
        fromBootstrap("MEMBERS_STATE", "state"),
      ],
      ports: [
        { name: "client", containerPort: ETCD_CLIENT_PORT },
        { name: "peer", containerPort: ETCD_PEER_PORT },
        { name: "health", containerPort: HEALTH_PORT },
      ],
      volumeMounts: [{ name: ETCD_VOLUME, mountPath: VOLUME_PATH }],
      // Older versions have only a check that needs a quorum, and a restart is no cure for the lack of one.
      ...(atLeast(version, "3.5.12")
        ? probes("health", "HTTP", "/readyz", "/livez")
        : probes("health", "HTTP", "/health")),
    },
    statefulSet: {
      // A rolling update would take a member down even while another is, and so lose the quorum.
      updateStrategy: { type: "OnDelete" },
      volumeClaimTemplates: [{ metadata: { name: ETCD_VOLUME, labels: roleLabels(tenant, "etcd") }, spec: claim }],
    },
  };
}

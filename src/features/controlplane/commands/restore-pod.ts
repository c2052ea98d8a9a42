// The Pod that turns a snapshot into the first member's data. The old data stays in place until the last step.
import type { Container, PodSpec } from "../../../kube/generated/types.ts";
import type { StatefulSet } from "../../../kube/kinds.ts";
import { Pod } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import { claimName, ETCD_VOLUME, memberName, peerUrl, type Tenant, VERSION_LABEL, workloadName } from "../api/names.ts";
import { CONTAINER_SECURITY } from "../components/workload.ts";
import { DATA_PATH, VOLUME_PATH } from "../etcd/objects.ts";
import { atLeast } from "../versions.ts";

export const RECEIVER = "receive";

const STAGE = `${VOLUME_PATH}/restore`;

/** Far beyond any revision that a client may have seen since the snapshot, so that each of them lists again. */
const REVISION_BUMP = 1_000_000_000;

export interface Upload {
  /** An image with `sh`, `head`, `mkdir`, `mv` and `rm`, which etcd's own lacks. */
  readonly helperImage: string;
  readonly bytes: number;
  /** Gives the restored cluster an identity of its own, so that no former member can join it. */
  readonly token: string;
}

export function restorePodName(tenant: Tenant): string {
  return `${workloadName(tenant, "etcd")}-restore`;
}

function unpackCommand(tenant: Tenant, version: string, token: string): string[] {
  const name = memberName(tenant, 0);
  const bumps = atLeast(version, "3.5.10");
  return [
    ...[atLeast(version, "3.6.0") ? "etcdutl" : "etcdctl", "snapshot", "restore", `${STAGE}/snapshot.db`],
    `--data-dir=${STAGE}/data`,
    `--name=${name}`,
    `--initial-cluster=${name}=${peerUrl(tenant, name)}`,
    `--initial-advertise-peer-urls=${peerUrl(tenant, name)}`,
    `--initial-cluster-token=${token}`,
    ...(bumps ? [`--bump-revision=${REVISION_BUMP}`, "--mark-compacted"] : []),
  ];
}

/** It is placed and runs as the members are, patches included, so that it can use their volume. */
export function restorePod(tenant: Tenant, set: StatefulSet, { helperImage, bytes, token }: Upload): Pod {
  const { metadata, spec: member } = set.spec?.template ?? {};
  const { securityContext, imagePullSecrets, nodeSelector, tolerations, priorityClassName, affinity } =
    member ?? ({} as PodSpec);
  const etcd = member?.containers.find(({ name }) => name === "etcd");
  const step = (name: string, image: string | undefined, command: string[]): Container => ({
    name,
    image,
    command,
    resources: etcd?.resources,
    securityContext: CONTAINER_SECURITY,
    terminationMessagePolicy: "FallbackToLogsOnError",
    volumeMounts: [{ name: ETCD_VOLUME, mountPath: VOLUME_PATH }],
  });
  // The shell would hand its process to a last command that is redirected, and a closed output ends the attachment.
  const receive = `rm -rf ${STAGE} && mkdir ${STAGE} && head -c ${bytes} > ${STAGE}/snapshot.db && echo received`;
  const swap = `if [ -e ${DATA_PATH} ]; then rm -rf ${DATA_PATH}.old && mv ${DATA_PATH} ${DATA_PATH}.old; fi && mv ${STAGE}/data ${DATA_PATH} && rm -rf ${STAGE}`;
  const name = memberName(tenant, 0);
  return manifest(Pod, {
    metadata: { name: restorePodName(tenant), namespace: tenant.namespace },
    spec: {
      ...{ securityContext, imagePullSecrets, nodeSelector, tolerations, priorityClassName, affinity },
      restartPolicy: "Never",
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: 1,
      // Some versions resolve the member's name before they restore, and it has no Pod just now.
      hostAliases: [{ ip: "127.0.0.1", hostnames: [new URL(peerUrl(tenant, name)).hostname] }],
      initContainers: [
        { ...step(RECEIVER, helperImage, ["sh", "-c", receive]), stdin: true, stdinOnce: true },
        step("unpack", etcd?.image, unpackCommand(tenant, metadata?.labels?.[VERSION_LABEL] ?? "", token)),
      ],
      containers: [step("swap", helperImage, ["sh", "-c", swap])],
      volumes: [{ name: ETCD_VOLUME, persistentVolumeClaim: { claimName: claimName(tenant, 0) } }],
    },
  });
}

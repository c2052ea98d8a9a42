// Replaces a tenant's data with a snapshot. An annotation has the operator stop every component, since an API server
// that kept running would go on serving the old objects from its cache. When it is removed, etcd starts as one member
// and grows back.
import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../kube/errors.ts";
import { PersistentVolumeClaim, Pod, StatefulSet } from "../../../kube/kinds.ts";
import { timestamp } from "../../../kube/objects.ts";
import { attach } from "../../../kube/pod-streams.ts";
import { formatSelector, fromLabels } from "../../../kube/selectors.ts";
import { pause } from "../../../kube/time.ts";
import { conditionOf } from "../../../runtime/api/resource.ts";
import { NestedControlPlane } from "../api/control-plane.ts";
import {
  claimName,
  isMemberClaim,
  RESTORING,
  ROLES,
  roleLabels,
  type Tenant,
  tenantLabels,
  workloadName,
} from "../api/names.ts";
import { troubleOf } from "../pods.ts";
import { RECEIVER, restorePod, restorePodName, type Upload } from "./restore-pod.ts";
import { etcdStatefulSet, verifySnapshot } from "./snapshot.ts";
import type { FoundTenant, Session } from "./tenant.ts";

const POLL_MS = 500;
const VERDICT_MS = 30_000;

export interface RestoreOptions {
  readonly file: string;
  readonly helperImage: string;
  /** For each step. */
  readonly timeoutMs: number;
}

type Restore = Session & RestoreOptions & { readonly tenant: FoundTenant };

/** Waits until `obstacle` names none. */
async function until(
  { signal, timeoutMs, progress }: Restore,
  what: string,
  obstacle: () => Promise<string | undefined>,
): Promise<void> {
  progress(`Waiting for ${what}`);
  const deadline = performance.now() + timeoutMs;
  for (let found = await obstacle(); found !== undefined; found = await obstacle()) {
    if (signal.aborted) throw new Error(`Interrupted while waiting for ${what}.`);
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}. ${found}`);
    await pause(POLL_MS, signal);
  }
}

async function setRestoring({ client, tenant }: Restore, value: string | null): Promise<void> {
  await client.patch(NestedControlPlane, tenant.controlPlane.metadata, {
    metadata: { annotations: { [RESTORING]: value } },
  });
}

function selecting(tenant: Tenant, labels: Record<string, string>): { namespace: string; labelSelector: string } {
  return { namespace: tenant.namespace, labelSelector: formatSelector(fromLabels(labels)) };
}

async function stopComponents(restore: Restore): Promise<void> {
  const { client, tenant } = restore;
  await setRestoring(restore, timestamp(Date.now()));
  await until(restore, "the components to stop", async () => {
    for (const role of ROLES) {
      const set = await client.get(StatefulSet, { namespace: tenant.namespace, name: workloadName(tenant, role) });
      if (set?.spec?.replicas)
        return `StatefulSet ${set.metadata.name} is not scaled down. Is the operator running, and the control plane not paused?`;
    }
    const [pod] = await client.list(Pod, selecting(tenant, tenantLabels(tenant)));
    return pod && `Pod ${pod.metadata.name} is still there.`;
  });
}

async function removePod(restore: Restore): Promise<void> {
  const key = { namespace: restore.tenant.namespace, name: restorePodName(restore.tenant) };
  await restore.client.delete(Pod, key);
  await until(
    restore,
    "the volume to be free",
    async () => (await restore.client.get(Pod, key)) && `Pod ${key.name} is still there.`,
  );
}

/** The restore Pod failed before its last step, so the data is as it was. */
class NotUnpacked extends Error {}

async function replaceData(restore: Restore, set: StatefulSet, upload: Upload): Promise<void> {
  const { client, connection, signal, tenant, file } = restore;
  const notUnpacked = (cause: unknown): never => {
    throw new NotUnpacked(messageOf(cause), { cause });
  };
  const { metadata } = await client.create(Pod, restorePod(tenant, set, upload)).catch(notUnpacked);
  const podIs = (done: (pod: Pod) => unknown) => async (): Promise<string | undefined> => {
    const pod = await client.get(Pod, metadata);
    if (!pod) throw new Error(`Pod ${metadata.name} was deleted.`);
    if (pod.status?.phase !== "Failed") return done(pod) ? undefined : troubleOf(pod);
    const failed = pod.status.initContainerStatuses?.find(({ state }) => state?.terminated?.exitCode);
    if (failed) throw new NotUnpacked(`The step "${failed.name}" failed: ${failed.state?.terminated?.message?.trim()}`);
    throw new Error(`Pod ${metadata.name} failed. See its log.`);
  };
  await until(
    restore,
    "a Pod to receive the snapshot",
    podIs(({ status }) => status?.initContainerStatuses?.[0]?.state?.running),
  ).catch(notUnpacked);
  const input = await attach(connection, metadata, RECEIVER, signal).catch(notUnpacked);
  // The container ends the connection once it has every byte, so an error here proves nothing. The Pod's state does.
  input.on("error", () => undefined).resume();
  try {
    const broken = await pipeline(createReadStream(file), input, { signal }).then(() => undefined, messageOf);
    if (broken) {
      restore.progress(`The connection to the Pod ended: ${broken}`);
      const received = podIs(({ status }) => status?.initContainerStatuses?.[0]?.state?.terminated);
      await until({ ...restore, timeoutMs: VERDICT_MS }, "the Pod to confirm the upload", received);
    }
    await until(
      restore,
      "the snapshot to be unpacked",
      podIs(({ status }) => status?.phase === "Succeeded"),
    );
  } finally {
    input.destroy();
  }
}

async function deleteOtherVolumes(restore: Restore): Promise<void> {
  const { client, tenant } = restore;
  await until(restore, "the other members' volumes to go", async () => {
    const claims = await client.list(PersistentVolumeClaim, selecting(tenant, roleLabels(tenant, "etcd")));
    const others = claims.filter(
      (claim) => isMemberClaim(tenant, claim) && claim.metadata.name !== claimName(tenant, 0),
    );
    for (const { metadata } of others)
      if (!metadata.deletionTimestamp) await client.delete(PersistentVolumeClaim, metadata);
    return others[0] && `PersistentVolumeClaim ${others[0].metadata.name} is still there.`;
  });
}

async function startComponents(restore: Restore): Promise<void> {
  const { client, tenant } = restore;
  await setRestoring(restore, null);
  await until(restore, "the control plane to be ready", async () => {
    const ready = conditionOf(await client.get(NestedControlPlane, tenant.controlPlane.metadata), "Ready");
    return ready?.status === "True" ? undefined : `The data is restored. ${ready?.message}`;
  });
}

export async function restoreSnapshot(session: Session, tenant: FoundTenant, options: RestoreOptions): Promise<void> {
  const restore = { ...session, ...options, tenant };
  const bytes = await verifySnapshot(options.file);
  const set = await etcdStatefulSet(session, tenant);
  if (!set.spec?.volumeClaimTemplates?.length)
    throw new Error(
      `StatefulSet ${set.metadata.name} has no volumes. The control plane's Ready condition says how to migrate.`,
    );
  // An earlier attempt may have replaced the first member's data and not the others', so that must be seen through.
  const resumed = tenant.controlPlane.metadata.annotations?.[RESTORING] !== undefined;
  let untouched = !resumed;
  try {
    await stopComponents(restore);
    await removePod(restore);
    untouched = false;
    await replaceData(restore, set, { helperImage: options.helperImage, bytes, token: randomUUID() });
    await removePod(restore);
    await deleteOtherVolumes(restore);
  } catch (cause) {
    const undo = untouched || (cause instanceof NotUnpacked && !resumed);
    if (undo) {
      await session.client.delete(Pod, { namespace: tenant.namespace, name: restorePodName(tenant) });
      await setRestoring(restore, null);
    }
    const outcome = undo
      ? "The data is as it was, and the control plane carries on."
      : "The control plane stays stopped: run the command again.";
    throw new Error(`${messageOf(cause)} ${outcome}`, { cause });
  }
  await startComponents(restore);
}

// Saves a tenant's etcd to a file, through a forwarded port, so that it works from wherever kubectl does.
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import { rename, rm, stat } from "node:fs/promises";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../../kube/errors.ts";
import { Pod, StatefulSet } from "../../../kube/kinds.ts";
import { forwardPort } from "../../../kube/pod-streams.ts";
import { ETCD_CLIENT_PORT, memberName, type Tenant, workloadName } from "../api/names.ts";
import { etcdCredentials, openCall } from "../etcd/gateway.ts";
import { isReady } from "../pods.ts";
import { type Session, tenantSecret } from "./tenant.ts";

const CHECKSUM_BYTES = 32;

/** Resolves to the file's size if it ends in the SHA-256 of the rest, as etcd's snapshots do. */
export async function verifySnapshot(file: string): Promise<number> {
  const { size } = await stat(file);
  const start = size - CHECKSUM_BYTES;
  if (start > 0) {
    const hash = createHash("sha256");
    for await (const chunk of createReadStream(file, { end: start - 1 })) hash.update(chunk);
    if (hash.digest().equals(await buffer(createReadStream(file, { start })))) return size;
  }
  throw new Error(`${file} is not a whole etcd snapshot: its checksum does not match.`);
}

export async function etcdStatefulSet({ client }: Session, tenant: Tenant): Promise<StatefulSet> {
  const name = workloadName(tenant, "etcd");
  const set = await client.get(StatefulSet, { namespace: tenant.namespace, name });
  if (set) return set;
  throw new Error(
    `There is no StatefulSet ${tenant.namespace}/${name}. If another controller runs this etcd, use its tools.`,
  );
}

/** A ready member has a quorum, and so is up to date. Without one, whatever a running member holds is the best there is. */
async function chooseMember(session: Session, tenant: Tenant): Promise<Pod> {
  const { spec } = await etcdStatefulSet(session, tenant);
  const keys = Array.from({ length: spec?.replicas ?? 1 }, (_, i) => ({
    namespace: tenant.namespace,
    name: memberName(tenant, i),
  }));
  const pods = (await Promise.all(keys.map((key) => session.client.get(Pod, key)))).filter((pod) => pod !== undefined);
  const pod = pods.find(isReady) ?? pods.find(({ status }) => status?.containerStatuses?.[0]?.state?.running);
  if (!pod) throw new Error(`No Pod of StatefulSet ${tenant.namespace}/${workloadName(tenant, "etcd")} is running.`);
  if (!isReady(pod)) session.progress(`No member is ready, so the snapshot may lack the latest writes.`);
  return pod;
}

async function* blobsOf(answer: Readable): AsyncGenerator<Buffer> {
  for await (const line of createInterface({ input: answer })) {
    const { result, error } = JSON.parse(line) as { result?: { blob?: string }; error?: { message?: string } };
    if (error) throw new Error(error.message);
    yield Buffer.from(result?.blob ?? "", "base64");
  }
}

/** Resolves to the snapshot's size. An existing file is replaced only by a whole snapshot. */
export async function saveSnapshot(session: Session, tenant: Tenant, file: string): Promise<number> {
  const { connection, signal } = session;
  const credentials = etcdCredentials(
    await tenantSecret(session, tenant, "etcdAuthority"),
    await tenantSecret(session, tenant, "etcdAdmin"),
  );
  if (!credentials) throw new Error("The Secrets of etcd's CA and of its health client must hold tls.crt and tls.key.");
  const { metadata } = await chooseMember(session, tenant);
  const socket = await forwardPort(connection, metadata, ETCD_CLIENT_PORT, signal);
  const partial = `${file}.${process.pid}.part`;
  try {
    const answer = await openCall({ credentials, host: "127.0.0.1", socket }, "maintenance/snapshot", {}, signal);
    // It holds all of the tenant's Secrets.
    await pipeline(answer, blobsOf, createWriteStream(partial, { mode: 0o600, flags: "wx", flush: true }), { signal });
    const size = await verifySnapshot(partial);
    await rename(partial, file);
    return size;
  } catch (cause) {
    throw new Error(`The snapshot of Pod ${metadata.name} failed: ${messageOf(cause)}`, { cause });
  } finally {
    socket.destroy();
    await rm(partial, { force: true });
  }
}

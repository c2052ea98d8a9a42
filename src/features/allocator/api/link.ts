// What a collector must know to reach an allocator.
import type { Volume } from "../../../kube/generated/types.ts";
import { childName } from "../../../workloads/otel/names.ts";
import { NO_STORAGE, type Storage } from "../../../workloads/otel/pod.ts";
import type { Mtls } from "./resource.ts";

/** On a collector: the name of the allocator in its namespace that it joins. */
export const ALLOCATOR_LABEL = "opentelemetry.io/target-allocator";

export const TLS_FILES = { authority: "/tls/ca.crt", certificate: "/tls/tls.crt", key: "/tls/tls.key" } as const;

export type Side = "server" | "client";

/** The name of an allocator's Deployment, Service and most other children. */
export function allocatorChildName(allocator: string): string {
  return childName`${allocator}-targetallocator`;
}

export function certificateName(allocator: string, side: Side): string {
  return side === "server" ? childName`${allocator}-ta-server-cert` : childName`${allocator}-ta-client-cert`;
}

export function allocatorEndpoint(allocator: string, mtls: Mtls | undefined): string {
  const host = allocatorChildName(allocator);
  return mtls?.enabled ? `https://${host}:443` : `http://${host}:80`;
}

export function bringsOwnCertificates(mtls: Mtls): boolean {
  return !mtls.useCertManager && mtls.tls?.serverCertificate !== undefined;
}

/** Puts one side's {@link TLS_FILES} into a Pod of `resource`, which is the allocator or a collector. */
export function tlsStorage(mtls: Mtls | undefined, side: Side, allocator: string, resource: string): Storage {
  if (!mtls?.enabled) return NO_STORAGE;
  const name = certificateName(resource, side);
  if (!bringsOwnCertificates(mtls)) {
    return {
      volumes: [{ name, secret: { secretName: certificateName(allocator, side) } }],
      mounts: [{ name, mountPath: "/tls" }],
    };
  }
  const authority = mtls.tls?.certificateAuthorityCertificate;
  const pair = mtls.tls?.[`${side}Certificate`];
  const files = [
    [TLS_FILES.authority, authority?.secret ?? authority?.configMap, !authority?.secret],
    [TLS_FILES.certificate, pair?.certificateSecret, false],
    [TLS_FILES.key, pair?.keySecret, false],
  ] as const;
  const volumes = new Map<string, Volume>();
  const mounts = files.map(([mountPath, source, inConfigMap]) => {
    const id = `${inConfigMap}/${source?.name}`;
    const volume = volumes.get(id) ?? {
      name: childName`${name}-${String(volumes.size)}`,
      ...(inConfigMap ? { configMap: { name: source?.name } } : { secret: { secretName: source?.name } }),
    };
    volumes.set(id, volume);
    return { name: volume.name, mountPath, subPath: source?.key || mountPath.slice("/tls/".length), readOnly: true };
  });
  return { volumes: [...volumes.values()], mounts };
}

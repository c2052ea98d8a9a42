// The certificates for mutual TLS, from cert-manager where it is wanted and installed, and otherwise from our own PKI.
import { optionalKind, Secret } from "../../kube/kinds.ts";
import { type AnyObject, manifest } from "../../kube/objects.ts";
import type { Child } from "../../runtime/controller.ts";
import type { OwnerView } from "../../runtime/view.ts";
import type { Family } from "../../workloads/otel/metadata.ts";
import { childName } from "../../workloads/otel/names.ts";
import { allocatorChildName, bringsOwnCertificates, certificateName, type Side } from "./api/link.ts";
import type { Mtls } from "./api/resource.ts";

export const Certificate = optionalKind("cert-manager.io/v1", "Certificate", "certificates");
export const Issuer = optionalKind("cert-manager.io/v1", "Issuer", "issuers");

const DAY_MS = 86_400_000;
const LEAF_DAYS = 90;
const SIDES: readonly Side[] = ["server", "client"];

const authorityName = (allocator: string): string => childName`${allocator}-ca-cert`;

function hostsOf(allocator: string, { namespace }: Family): string[] {
  const service = allocatorChildName(allocator);
  return [service, `${service}.${namespace}.svc`, `${service}.${namespace}.svc.cluster.local`];
}

function fromCertManager(allocator: string, family: Family): Child[] {
  const hours = (days: number): string => `${days * 24}h0m0s`;
  const certificate = (name: string, issuer: string, spec: object): AnyObject =>
    manifest(Certificate, {
      metadata: family.metadata(name),
      spec: {
        secretName: name,
        issuerRef: { kind: Issuer.kind, name: issuer },
        subject: { organizationalUnits: ["opentelemetry-operator"] },
        ...spec,
      },
    });
  const authority = authorityName(allocator);
  const [root, issuer] = [childName`${allocator}-self-signed-issuer`, childName`${allocator}-ca-issuer`];
  const leaf = {
    duration: hours(LEAF_DAYS),
    dnsNames: hostsOf(allocator, family),
    usages: ["client auth", "server auth"],
  };
  return [
    manifest(Issuer, { metadata: family.metadata(root), spec: { selfSigned: {} } }),
    certificate(authority, root, { isCA: true, commonName: authority, duration: hours(720), renewBefore: hours(181) }),
    manifest(Issuer, { metadata: family.metadata(issuer), spec: { ca: { secretName: authority } } }),
    ...SIDES.map((side) => certificate(certificateName(allocator, side), issuer, leaf)),
  ];
}

function fromOwnPki(allocator: string, family: Family): Child[] {
  const secret = (name: string): Secret => manifest(Secret, { metadata: family.metadata(name) });
  const issuer = authorityName(allocator);
  return [
    { object: secret(issuer), material: { type: "authority", commonName: issuer, lifetimeMs: 3650 * DAY_MS } },
    ...SIDES.map((side): Child => {
      const name = certificateName(allocator, side);
      const hosts = side === "server" ? hostsOf(allocator, family) : undefined;
      const lifetimeMs = LEAF_DAYS * DAY_MS;
      return {
        object: secret(name),
        material: { type: "leaf", issuer, commonName: name, hosts, usages: [side], lifetimeMs },
      };
    }),
  ];
}

export function certificatesOf(allocator: string, mtls: Mtls | undefined, family: Family, view: OwnerView): Child[] {
  if (!mtls?.enabled || bringsOwnCertificates(mtls)) return [];
  // Both issuers use the same Secrets, so a cert-manager that is installed later does not take over.
  const usesCertManager =
    mtls.useCertManager && view.serves(Certificate) && !view.child(Secret, authorityName(allocator));
  return usesCertManager ? fromCertManager(allocator, family) : fromOwnPki(allocator, family);
}

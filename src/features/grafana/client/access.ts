// From a Grafana's spec to the credentials and options of calls to it.
import type { EnvVar } from "../../../kube/generated/types.ts";
import { Secret } from "../../../kube/kinds.ts";
import { secretText } from "../../../kube/secrets.ts";
import type { DeepPartial } from "../../../runtime/api/fields.ts";
import type { Policy } from "../../../runtime/feature.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { ASK_FOR_TRUST } from "../../../workloads/node-access.ts";
import type { ValueSource } from "../api/common.ts";
import { ADMIN_PASSWORD, ADMIN_USER, childNames, type Grafana } from "../api/grafana.ts";
import { readReference } from "../references.ts";
import type { Access } from "./api.ts";
import { basicAuthorization } from "./http.ts";

const DEFAULT_TIMEOUT_SECONDS = 10;

const ADMIN = {
  adminUser: { variable: ADMIN_USER, setting: "admin_user" },
  adminPassword: { variable: ADMIN_PASSWORD, setting: "admin_password" },
} as const;

function overriddenVariable({ spec }: Grafana, name: string): DeepPartial<EnvVar> | undefined {
  const containers = spec.deployment?.spec?.template?.spec?.containers ?? [];
  const grafanaFirst = containers.toSorted((a, b) => Number(b.name === "grafana") - Number(a.name === "grafana"));
  return grafanaFirst.flatMap(({ env }) => env ?? []).find((variable) => variable.name === name);
}

function adminValue(view: View, grafana: Grafana, part: keyof typeof ADMIN): string {
  const { spec, metadata } = grafana;
  const { variable, setting } = ADMIN[part];
  const read = (source: ValueSource, field: string): string =>
    readReference(view, metadata.namespace, source, field, "MissingCredentials").value;
  const secretKeyRef = spec.external?.[part];
  if (secretKeyRef) return read({ secretKeyRef }, `spec.external.${part}`);
  const override = spec.external ? undefined : overriddenVariable(grafana, variable);
  if (override?.value) return override.value;
  if (override?.valueFrom) return read(override.valueFrom as ValueSource, `${variable} in spec.deployment`);
  const configured = spec.config?.security?.[setting];
  if (configured) return configured;
  if (!spec.external && !spec.disableDefaultAdminSecret) {
    return read({ secretKeyRef: { name: childNames(metadata.name).adminSecret, key: variable } }, "The admin login");
  }
  const [field, remedy] = spec.external
    ? ["spec.external", `Set apiKey or ${part}.`]
    : ["spec.deployment", `Set the variable ${variable} on the container.`];
  throw new Refusal({ field, problem: "gives the operator no way to log in", remedy }, "MissingCredentials");
}

function authorizationOf(view: View, grafana: Grafana): string | undefined {
  const { spec, metadata } = grafana;
  if (spec.client?.useKubeAuth) return undefined;
  const secretKeyRef = spec.external?.apiKey;
  if (!secretKeyRef) {
    return basicAuthorization(adminValue(view, grafana, "adminUser"), adminValue(view, grafana, "adminPassword"));
  }
  const key = readReference(view, metadata.namespace, { secretKeyRef }, "spec.external.apiKey", "MissingCredentials");
  return `Bearer ${key.value.trim()}`;
}

const tlsField = ({ spec }: Grafana): string => (spec.client?.tls ? "spec.client.tls" : "spec.external.tls");

function tlsOf(view: View, grafana: Grafana): Access["tls"] {
  const { spec, metadata } = grafana;
  const { insecureSkipVerify, certSecretRef } = spec.client?.tls ?? spec.external?.tls ?? {};
  if (!certSecretRef) return insecureSkipVerify ? { rejectUnauthorized: false } : undefined;
  const { name = "", namespace } = certSecretRef;
  const secret = name ? view.get(Secret, { namespace: namespace || metadata.namespace, name }) : undefined;
  const [ca, cert, key] = ["ca.crt", "tls.crt", "tls.key"].map((entry) => secretText(secret, entry) || undefined);
  if (cert && key) return { ca, cert, key, rejectUnauthorized: !insecureSkipVerify };
  if (ca) return { ca, rejectUnauthorized: !insecureSkipVerify };
  const problem = `names Secret ${name}, which ${secret ? "has neither ca.crt nor tls.crt with tls.key" : "does not exist"}`;
  const field = `${tlsField(grafana)}.certSecretRef`;
  throw new Refusal({ field, problem, remedy: "Create it, or correct the reference." }, "MissingCredentials");
}

/** Refuses what an instance in an untrusted namespace may not borrow. */
export function checkTrust(grafana: Grafana, policy: Policy): void {
  const { spec, metadata } = grafana;
  if (policy.trusts(metadata.namespace ?? "")) return;
  const problems: Problem[] = [];
  if (spec.client?.useKubeAuth) {
    problems.push({
      field: "spec.client.useKubeAuth",
      problem: "sends the operator's own token",
      remedy: ASK_FOR_TRUST,
    });
  }
  const elsewhere = (spec.client?.tls ?? spec.external?.tls)?.certSecretRef?.namespace;
  if (elsewhere && elsewhere !== metadata.namespace) {
    const field = `${tlsField(grafana)}.certSecretRef.namespace`;
    problems.push({ field, problem: "names another namespace", remedy: ASK_FOR_TRUST });
  }
  if (problems.length > 0) throw new Refusal(problems, "Forbidden");
}

/** @throws Refusal if credentials are missing or may not be used. */
export function accessTo(view: View, grafana: Grafana, url: string, policy: Policy): Access {
  const { spec, metadata } = grafana;
  checkTrust(grafana, policy);
  return {
    url,
    authorization: authorizationOf(view, grafana),
    headers: spec.client?.headers,
    timeoutMs: 1000 * (Math.max(spec.client?.timeout ?? 0, 0) || DEFAULT_TIMEOUT_SECONDS),
    tls: tlsOf(view, grafana),
    external: spec.external !== undefined,
    guarded: !policy.trusts(metadata.namespace ?? ""),
  };
}

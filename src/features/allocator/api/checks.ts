import { isRecord } from "../../../kube/json.ts";
import type { Problem } from "../../../runtime/problems.ts";
import { broken, type Rule } from "../../../workloads/otel/checks.ts";
import type { EmbeddedSpec, Mtls } from "./resource.ts";

function mtlsRules(mtls: Mtls | undefined, at: string): Rule[] {
  if (!mtls?.enabled || mtls.useCertManager || Object.keys(mtls.tls ?? {}).length === 0) return [];
  const authority = mtls.tls?.certificateAuthorityCertificate;
  return [
    ...(["certificateAuthorityCertificate", "serverCertificate", "clientCertificate"] as const).map(
      (part): Rule => [
        !mtls.tls?.[part],
        `${at}.mtls.tls.${part}`,
        "is missing",
        "Set it, or remove tls to have all certificates issued for you.",
      ],
    ),
    [
      authority && Boolean(authority.secret) === Boolean(authority.configMap),
      `${at}.mtls.tls.certificateAuthorityCertificate`,
      "must name one source",
      "Set either secret or configMap.",
    ],
  ];
}

/** What is wrong with the fields that both forms of an allocator have. `at` is their path. */
export function allocatorProblems(spec: EmbeddedSpec, at: string): Problem[] {
  return broken([
    ...mtlsRules(spec.mtls, at),
    [
      spec.prometheusCR?.allowNamespaces?.length && spec.prometheusCR.denyNamespaces?.length,
      `${at}.prometheusCR`,
      "has both allowNamespaces and denyNamespaces",
      "Keep one.",
    ],
    [
      spec.allocationStrategy === "least-weighted" && spec.podDisruptionBudget,
      `${at}.podDisruptionBudget`,
      "cannot protect a least-weighted allocator, whose replicas do not agree",
      "Remove it, or use consistent-hashing.",
    ],
  ]);
}

/** Every job must be a map with a name, since jobs are joined and served by name. */
export function jobProblems(jobs: unknown, at: string): Problem[] {
  if (!Array.isArray(jobs))
    return broken([[jobs !== undefined && jobs !== null, at, "is not a list", "List the jobs."]]);
  const isNamed = (job: unknown): boolean => isRecord(job) && typeof job.job_name === "string" && job.job_name !== "";
  return broken(jobs.map((job, i) => [!isNamed(job), `${at}[${i}]`, "has no job_name", "Give it one."]));
}

// What is refused in the fields that collectors and allocators share.
import type { Container } from "../../kube/generated/types.ts";
import type { Policy } from "../../runtime/feature.ts";
import type { Problem } from "../../runtime/problems.ts";
import type { CommonSpec } from "./fields.ts";
import { isPortName } from "./names.ts";

/** One rule: the problem holds if the first member does. */
export type Rule = readonly [broken: unknown, field: string, problem: string, remedy: string];

export function broken(rules: readonly Rule[]): Problem[] {
  return rules.filter(([isBroken]) => isBroken).map(([, field, problem, remedy]) => ({ field, problem, remedy }));
}

export function isPortNumber(port: number): boolean {
  return port >= 1 && port <= 65_535;
}

export function commonProblems({ ports = [], env = [], podDisruptionBudget: budget }: CommonSpec): Problem[] {
  return broken([
    ...ports.flatMap(({ name = "", port, protocol }, i): Rule[] => [
      [
        !isPortName(name),
        `spec.ports[${i}].name`,
        "is not a valid port name",
        "Use at most 15 lower-case letters, digits and dashes, with at least one letter.",
      ],
      [!isPortNumber(port), `spec.ports[${i}].port`, "is not a port number", "Use one from 1 to 65535."],
      [
        ports.findIndex((other) => other.name === name || (other.port === port && other.protocol === protocol)) < i,
        `spec.ports[${i}]`,
        "repeats the name or the number of an earlier port",
        "Remove one of them.",
      ],
    ]),
    ...env.map(
      ({ name }, i): Rule => [
        env.findIndex((other) => other.name === name) < i,
        `spec.env[${i}]`,
        `sets ${name} a second time`,
        "Remove one of them.",
      ],
    ),
    [
      budget?.minAvailable !== undefined && budget.maxUnavailable !== undefined,
      "spec.podDisruptionBudget",
      "has both minAvailable and maxUnavailable",
      "Keep one.",
    ],
  ]);
}

export const ASK_FOR_TRUST = "Remove it, or ask an administrator to add the namespace to --trusted-namespaces.";

/** The fields by which a resource in an untrusted namespace would reach its node. */
export function nodeAccessProblems(spec: CommonSpec, namespace: string, policy: Policy): Problem[] {
  if (policy.trusts(namespace)) return [];
  const ofContainer = (container: Pick<Container, "securityContext"> & HostPorts, at: string): Use[] => [
    [container.securityContext?.privileged, `${at}.securityContext.privileged`],
    ...(container.ports ?? []).map(({ hostPort }, i): Use => [hostPort, `${at}.ports[${i}].hostPort`]),
  ];
  const uses: Use[] = [
    [spec.hostNetwork, "spec.hostNetwork"],
    [spec.hostPID, "spec.hostPID"],
    ...(spec.volumes ?? []).map(({ hostPath }, i): Use => [hostPath, `spec.volumes[${i}].hostPath`]),
    ...ofContainer(spec, "spec"),
    ...(["initContainers", "additionalContainers"] as const).flatMap((field) =>
      (spec[field] ?? []).flatMap((container, i) => ofContainer(container, `spec.${field}[${i}]`)),
    ),
  ];
  return broken(
    uses.map(([used, field]) => [used, field, "reaches the node, which the tenant policy forbids", ASK_FOR_TRUST]),
  );
}

type Use = readonly [used: unknown, field: string];
type HostPorts = { readonly ports?: readonly { readonly hostPort?: number }[] };

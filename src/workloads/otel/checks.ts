// What is refused in the fields that collectors and allocators share.
import type { Policy } from "../../runtime/feature.ts";
import type { Problem } from "../../runtime/problems.ts";
import { nodeAccess } from "../node-access.ts";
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

/** The fields by which a resource in an untrusted namespace would reach its node. */
export function nodeAccessProblems(spec: CommonSpec, namespace: string, policy: Policy): Problem[] {
  if (policy.trusts(namespace)) return [];
  const further = (["initContainers", "additionalContainers"] as const).flatMap((field) =>
    (spec[field] ?? []).map((container, i) => [container, `spec.${field}[${i}]`] as const),
  );
  return nodeAccess(spec, "spec", [[spec, "spec"], ...further]);
}

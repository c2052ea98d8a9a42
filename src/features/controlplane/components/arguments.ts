// A component's command line.
import { sortedEntries } from "../../../kube/json.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { ComponentSpec } from "../api/components.ts";

/** Values by flag name. An undefined one is left out. Kubernetes expands `$(NAME)` in them. */
export type Arguments = Readonly<Record<string, string | number | boolean | undefined>>;

export interface CommandLine {
  /** What the operator depends on, and users may not set. */
  readonly fixed: Arguments;
  /** What `extraArgs` may override. */
  readonly defaults: Arguments;
}

/** Doubles each dollar sign, so that Kubernetes passes the text on as it is. */
export function literal(text: string): string {
  return text.replaceAll("$", () => "$$");
}

function flagProblem(name: string, fixed: Arguments): Problem[] {
  const field = `spec.extraArgs.${name}`;
  if (!/^[a-z][a-z0-9-]*$/.test(name))
    return [
      {
        field,
        problem: "is not the name of a flag",
        remedy: "Write it as in audit-log-path, with no dashes before it.",
      },
    ];
  if (name === "feature-gates") return [{ field, problem: "has a field of its own", remedy: "Use spec.featureGates." }];
  return Object.hasOwn(fixed, name) ? [{ field, problem: "is managed by the operator", remedy: "Remove it." }] : [];
}

function gateProblem(name: string): Problem[] {
  if (/^([a-z]+:)?[A-Za-z0-9]+$/.test(name)) return [];
  return [
    { field: `spec.featureGates.${name}`, problem: "is not the name of a gate", remedy: "Give each gate its own key." },
  ];
}

export function argumentsOf({ fixed, defaults }: CommandLine, { extraArgs, featureGates }: ComponentSpec): string[] {
  const [extras, gates] = [sortedEntries(extraArgs), sortedEntries(featureGates)];
  const problems = [
    ...extras.flatMap(([name]) => flagProblem(name, fixed)),
    ...gates.flatMap(([name]) => gateProblem(name)),
  ];
  if (problems.length > 0) throw new Refusal(problems);
  const all: Arguments = {
    ...fixed,
    ...defaults,
    ...Object.fromEntries(extras.map(([name, value]) => [name, literal(value)])),
    "feature-gates": gates.map(([name, on]) => `${name}=${on}`).join(",") || undefined,
  };
  return sortedEntries(all).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}=${value}`]));
}

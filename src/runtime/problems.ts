import type { Path } from "../kube/yaml.ts";

/** Something that the author of a resource can put right. It reads as one sentence and then another. */
export interface Problem {
  /** `spec.outputs[0].endpoint` */
  readonly field: string;
  /** `has no port` */
  readonly problem: string;
  /** `Add one, such as :4317.` */
  readonly remedy: string;
}

const MOST_PROBLEMS_SHOWN = 10;

export function fieldName(path: Path): string {
  return path.map((step, i) => (typeof step === "number" ? `[${step}]` : `${i > 0 ? "." : ""}${step}`)).join("");
}

export function formatProblem({ field, problem, remedy }: Problem): string {
  return `${field} ${problem}. ${remedy}`;
}

export function formatProblems(problems: readonly Problem[]): string {
  const hidden = problems.length - MOST_PROBLEMS_SHOWN;
  const shown = problems.slice(0, MOST_PROBLEMS_SHOWN).map(formatProblem).join(" ");
  return hidden > 0 ? `${shown} There are ${hidden} more.` : shown;
}

/** The spec must change. The resource's children stay as they are, and it is planned again when something it read changes. */
export class Refusal extends Error {
  readonly problems: readonly Problem[];
  readonly reason: string;

  constructor(problems: Problem | readonly Problem[], reason = "InvalidSpec") {
    const all = [problems].flat();
    super(formatProblems(all));
    this.problems = all;
    this.reason = reason;
  }
}

/** Something that the resource needs is not there yet. As with a {@link Refusal}, its children stay as they are. */
export class Waiting extends Error {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

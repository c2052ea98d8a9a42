import { describe, type KubeObject } from "../../kube/objects.ts";
import type { Feature } from "../feature.ts";
import { formatProblem, type Problem } from "../problems.ts";
import { isIgnored } from "../reconcile/pass.ts";
import { type Diagnostic, type Manifests, readManifests, type SourceText } from "./manifests.ts";
import { type Prospect, preview } from "./preview.ts";
import { NO_CLUSTER } from "./snapshot.ts";

export interface Rendering {
  readonly objects: KubeObject[];
  readonly diagnostics: Diagnostic[];
}

/** A refusal is an error. Waiting for something is only a warning, since the files need not hold everything. */
export function diagnosticsOf(
  { owner: { object }, failure, warnings }: Prospect,
  placeOf: Manifests["placeOf"],
): Diagnostic[] {
  const subject = describe(object);
  const about = (severity: Diagnostic["severity"], problem: Problem): Diagnostic => ({
    severity,
    subject,
    place: placeOf(object, problem.field),
    message: formatProblem(problem),
  });
  const noted = warnings.map((problem) => about("warning", problem));
  if (!failure) return noted;
  if (failure.problems.length > 0) return [...failure.problems.map((problem) => about("error", problem)), ...noted];
  const severity = failure.state === "waiting" ? "warning" : "error";
  return [{ severity, subject, place: placeOf(object), message: failure.message }, ...noted];
}

/** Every object that the resources in some files would produce, with no cluster. */
export async function render(
  sources: readonly SourceText[],
  features: readonly Feature[],
  defaultNamespace: string,
  now: number,
): Promise<Rendering> {
  const { objects, diagnostics, placeOf } = readManifests(
    sources,
    features.flatMap(({ resources }) => resources),
    defaultNamespace,
  );
  const controllers = features.flatMap((feature) => feature.controllers);
  const prospects = await preview({ controllers, objects, backing: NO_CLUSTER, now, skips: isIgnored });
  const supplied = new Set(objects.map(describe));
  const children = prospects
    .flatMap((prospect) => prospect.children)
    .filter(({ object, ifUnowned }) => ifUnowned !== "respect" || !supplied.has(describe(object)));
  return {
    // Undefined members and empty maps of annotations would only be noise.
    objects: children.map(({ object }) =>
      JSON.parse(
        JSON.stringify(object, (key, value) =>
          key === "annotations" && Object.keys(value ?? {}).length === 0 ? undefined : value,
        ),
      ),
    ),
    diagnostics: [...diagnostics, ...prospects.flatMap((prospect) => diagnosticsOf(prospect, placeOf))],
  };
}

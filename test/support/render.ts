import { featuresFor } from "../../src/cli/feature-flags.ts";
import { formatObjects } from "../../src/cli/files.ts";
import { isKind, type Kind, type KubeObject } from "../../src/kube/objects.ts";
import type { Feature } from "../../src/runtime/feature.ts";
import { formatDiagnostic } from "../../src/runtime/render/manifests.ts";
import { render } from "../../src/runtime/render/render.ts";

export interface Rendered {
  readonly objects: KubeObject[];
  /** As the command prints them. */
  readonly errors: string[];
  readonly warnings: string[];
  all<T extends KubeObject>(kind: Kind<T>): T[];
  /** @throws unless exactly one object of the kind, and of the name if given, was rendered. */
  one<T extends KubeObject>(kind: Kind<T>, name?: string): T;
}

/**
 * What `signalbox render` gives for YAML text or for objects.
 * @param features The features themselves, or the flags that load them, by key: `{ controllers: "grafana" }`.
 */
export async function rendered(
  input: string | readonly object[],
  features: Record<string, string> | readonly Feature[] = {},
): Promise<Rendered> {
  const text = typeof input === "string" ? input : formatObjects(input as KubeObject[], "yaml");
  const loaded = Array.isArray(features) ? features : await featuresFor(features as Record<string, string>);
  const { objects, diagnostics } = await render([{ name: "input.yaml", text }], loaded, "default", Date.now());
  const lines = (severity: string): string[] =>
    diagnostics.filter((diagnostic) => diagnostic.severity === severity).map(formatDiagnostic);
  const all = <T extends KubeObject>(kind: Kind<T>): T[] => objects.filter((object) => isKind(kind, object));
  return {
    objects,
    errors: lines("error"),
    warnings: lines("warning"),
    all,
    one(kind, name) {
      const [match, ...others] = all(kind).filter(({ metadata }) => name === undefined || metadata.name === name);
      if (match && others.length === 0) return match;
      throw new Error(`${match ? "Several" : "No"} ${kind.kind} ${name ?? ""} rendered. ${lines("error").join("\n")}`);
    },
  };
}

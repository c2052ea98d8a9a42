// The flags that choose features and shape what they write. `run`, `render` and `diff` share them.
import type { Command } from "commander";
import { isDnsLabel } from "../kube/objects.ts";
import { likelyMeant } from "../runtime/api/admit.ts";
import type { Feature, Policy } from "../runtime/feature.ts";
import { WIRINGS } from "./features.ts";
import { addFlags, type Flags, list, optionalText, readFlags, UsageError, type Values } from "./flags.ts";
import { TENANT_POLICY_FLAGS, tenantPolicy } from "./tenant-policy.ts";
import type { Wiring } from "./wiring.ts";

export const DEFAULT_NAMESPACE = "signalbox-system";

const COMMON_FLAGS = {
  controllers: list("Features or kinds to run, as a,b or *,-a. All by default"),
  ...TENANT_POLICY_FLAGS,
  signalboxImage: optionalText("The image that holds this program, for Pods that run it"),
  imageRegistry: optionalText("A mirror to take every default image from"),
};

export const FEATURE_FLAGS: typeof COMMON_FLAGS & Flags = Object.assign(
  {},
  ...WIRINGS.map(({ flags }) => flags),
  COMMON_FLAGS,
);

/** Puts a registry in place of the one that an image names, or implies. */
export function inRegistry(image: string, registry: string | undefined): string {
  if (!registry) return image;
  const [first = "", ...rest] = image.split("/");
  const namesHost = rest.length > 0 && (/[.:]/.test(first) || first === "localhost");
  return `${registry.replace(/\/+$/, "")}/${namesHost ? rest.join("/") : image}`;
}

/** For each feature that is on, the kinds whose controllers run. */
export function chooseControllers(terms: readonly string[], wirings: readonly Wiring[]): Map<Wiring, Set<string>> {
  const chosen = new Map<Wiring, Set<string>>();
  const effective = terms.some((term) => !term.startsWith("-")) ? terms : ["*", ...terms];
  // Exclusions count wherever they stand.
  for (const term of effective.toSorted((a, b) => Number(a.startsWith("-")) - Number(b.startsWith("-")))) {
    const name = term.replace(/^-/, "");
    const whole = wirings.filter((wiring) => name === "*" || wiring.name === name);
    const partly = wirings.find(({ kinds }) => kinds.includes(name));
    if (name !== "*" && whole.length === 0 && !partly) {
      const names = wirings.map((wiring) => wiring.name);
      const meant = likelyMeant(name, [...names, ...wirings.flatMap(({ kinds }) => kinds)]);
      throw new UsageError(
        `--controllers: "${name}" is no feature or kind. ${meant ? `Did you mean ${meant}?` : `The features are ${names.join(", ")}.`}`,
      );
    }
    for (const wiring of whole) {
      if (term === name) chosen.set(wiring, new Set(wiring.kinds));
      else chosen.delete(wiring);
    }
    if (partly && term === name) chosen.set(partly, new Set([...(chosen.get(partly) ?? []), name]));
    else if (partly) chosen.get(partly)?.delete(name);
  }
  return chosen;
}

async function loadFeatures(
  values: Values<typeof FEATURE_FLAGS>,
  namespace: string,
  environment: NodeJS.ProcessEnv,
): Promise<Feature[]> {
  if (!isDnsLabel(namespace)) throw new UsageError(`"${namespace}" is not the name of a namespace`);
  const policy: Policy = {
    namespace,
    ...tenantPolicy(values),
    signalboxImage: values.signalboxImage,
    mirrored: (image) => inRegistry(image, values.imageRegistry),
  };
  const chosen = chooseControllers(values.controllers, WIRINGS);
  const features: Feature[] = [];
  for (const wiring of WIRINGS.filter((candidate) => chosen.has(candidate))) {
    const feature = await wiring.load(values, policy, environment);
    features.push({
      ...feature,
      controllers: feature.controllers.filter(({ resource }) => chosen.get(wiring)?.has(resource.kind)),
    });
  }
  return features;
}

/** Declares the flags. The function returned loads the chosen features, for an operator in the given namespace. */
export function addFeatureFlags(
  command: Command,
): (namespace: string, environment: NodeJS.ProcessEnv) => Promise<Feature[]> {
  const read = addFlags(command, FEATURE_FLAGS);
  return (namespace, environment) => loadFeatures(read(environment), namespace, environment);
}

/** The features that some of those flags would load, by the flags' keys: `{ controllers: "grafana" }`. */
export function featuresFor(
  flags: Readonly<Record<string, string>>,
  namespace = DEFAULT_NAMESPACE,
): Promise<Feature[]> {
  const unknown = Object.keys(flags).find((key) => !Object.hasOwn(FEATURE_FLAGS, key));
  if (unknown) throw new UsageError(`there is no flag with the key ${unknown}`);
  const given = new Map(Object.entries(flags).map(([key, value]) => [key, [value]]));
  return loadFeatures(readFlags(FEATURE_FLAGS, given, {}), namespace, {});
}

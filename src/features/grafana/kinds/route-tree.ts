// A notification policy's tree, with the routes that its selectors take in.
import type * as z from "zod";
import { compareText } from "../../../kube/json.ts";
import { describe, keyOf } from "../../../kube/objects.ts";
import { fromLabelSelector } from "../../../kube/selectors.ts";
import type { Path } from "../../../kube/yaml.ts";
import { parsed, parseValue } from "../../../runtime/api/parse.ts";
import { fieldName, type Problem, Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import { GrafanaNotificationPolicyRoute, route } from "../api/alerting.ts";

const MOST_ROUTES = 10_000;
const MOST_LEVELS = 50;

/** A child route may inherit its receiver. */
const childRoute = route.partial({ receiver: true });

type Settings = Omit<z.output<typeof childRoute>, "routes" | "routeSelector" | "provenance">;

export interface Tree extends Settings {
  readonly routes?: readonly Tree[];
}

/** A route whose inline children have been checked. */
interface Checked {
  readonly settings: Settings;
  readonly selector: z.output<typeof childRoute>["routeSelector"];
  readonly children: readonly Checked[];
}

/** The API server does not look inside `routes`. @throws Refusal */
export function checkRoute(value: z.output<typeof childRoute>, at: Path, warnings: Problem[] = []): Checked {
  const { routes, routeSelector, provenance: _, ...settings } = value;
  const inline = routes ?? [];
  const field = fieldName([...at, "routes"]);
  if (!Array.isArray(inline)) throw new Refusal({ field, problem: "is not a list", remedy: "Make it one." });
  if (routeSelector && inline.length > 0) {
    throw new Refusal(
      { field, problem: "is set beside routeSelector", remedy: "Remove one." },
      "FieldsMutuallyExclusive",
    );
  }
  const children = inline.map((item, i) => {
    const child = parseValue(childRoute, item, [...at, "routes", i]);
    if (!child.ok) throw new Refusal(child.problems);
    warnings.push(...child.warnings);
    return checkRoute(child.value, [...at, "routes", i], warnings);
  });
  return { settings, selector: routeSelector, children };
}

export interface Assembled {
  readonly tree: Tree;
  readonly discovered: string[];
  /** The routes that select one of their own ancestors. */
  readonly looping: string[];
  readonly warnings: Problem[];
}

export interface RouteScope {
  /** Absent to search them all. */
  readonly namespace?: string;
  admits(namespace: string): boolean;
}

/** A selected route that is invalid, is not admitted, or would make a loop, is left out. */
export function assemble(view: View, root: z.output<typeof route>, { namespace, admits }: RouteScope): Assembled {
  const barred = new Set<string>();
  const discovered = new Set<string>();
  const looping = new Set<string>();
  const invalid = new Set<string>();
  const warnings: Problem[] = [];
  let size = 0;

  const selected = (selector: NonNullable<Checked["selector"]>, ancestors: readonly string[]): Tree[] =>
    view
      .list(GrafanaNotificationPolicyRoute, { namespace, selector: fromLabelSelector(selector) })
      .flatMap((object) => {
        const key = keyOf(object.metadata);
        if (!admits(object.metadata.namespace ?? "")) {
          barred.add(object.metadata.namespace ?? "");
          return [];
        }
        if (ancestors.includes(key)) {
          looping.add(ancestors.at(-1) ?? key);
          return [];
        }
        const resource = parsed(GrafanaNotificationPolicyRoute, object);
        const checked = resource.ok ? checkedOrNothing(resource.value.spec) : undefined;
        if (checked) discovered.add(key);
        else invalid.add(describe(object));
        return checked ? [expand(checked, [...ancestors, key])] : [];
      });

  const expand = ({ settings, selector, children }: Checked, ancestors: readonly string[]): Tree => {
    size += 1;
    if (size > MOST_ROUTES || ancestors.length > MOST_LEVELS) {
      const problem = `expands to more than ${MOST_ROUTES} routes or ${MOST_LEVELS} levels`;
      throw new Refusal({ field: "spec.route", problem, remedy: "Narrow its selectors." });
    }
    const routes = selector ? selected(selector, ancestors) : children.map((child) => expand(child, ancestors));
    return routes.length > 0 ? { ...settings, routes } : settings;
  };

  const tree = expand(checkRoute(root, ["spec", "route"], warnings), []);
  for (const name of invalid) {
    warnings.push({ field: "spec.route", problem: `leaves out ${name}, which is invalid`, remedy: "See its status." });
  }
  for (const name of barred) {
    const remedy = "Add it to spec.contentNamespaces of every Grafana that receives this policy.";
    warnings.push({ field: "spec.route", problem: `leaves out the routes of the namespace ${name}`, remedy });
  }
  return { tree, discovered: [...discovered].sort(compareText), looping: [...looping].sort(compareText), warnings };
}

function checkedOrNothing(spec: z.output<typeof route>): Checked | undefined {
  try {
    return checkRoute(spec, ["spec"]);
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

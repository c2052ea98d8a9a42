// The second half of a collector: from stamped data to each destination's queues.
import { compareText, groupBy } from "../../../kube/json.ts";
import { parseDuration } from "../../../kube/time.ts";
import type { Fleet } from "../api/gateway.ts";
import type { Signal } from "../api/names.ts";
import type { Branch, Component, Destination, Input } from "../destination.ts";
import { type ConfigDocument, connector } from "./document.ts";
import { any, cameFrom, filter, INPUT_KEY, literal, NAMESPACE, resourceAttribute } from "./ottl.ts";

/** Each sibling gets its own copy of a request, so the cost is the width times the depth. Four measured best. */
const TREE_WIDTH = 4;

/** The inputs whose namespace stamp no sender can choose. */
const VERIFIED: readonly Input[] = ["otlp", "logs", "prometheus"];

export const UNVERIFIED = `not ${any(VERIFIED.map(cameFrom))}`;

type Tenant = readonly [namespace: string, branches: readonly Branch[]];

function split<T>(items: readonly T[], ways: number): T[][] {
  const edge = (i: number): number => Math.ceil((i * items.length) / ways);
  return Array.from({ length: ways }, (_, i) => items.slice(edge(i), edge(i + 1))).filter((part) => part.length > 0);
}

/**
 * `batch` accepts at once and only logs what fails after it. Without it, one full queue would fail the sender's
 * request, and the retry would duplicate data at every other backend.
 */
function batcher({ collector: { batch } }: Fleet): Component {
  const timeout = `${Math.ceil(parseDuration(batch.timeout) ?? 0)}ms`;
  return { id: "batch", config: { timeout, send_batch_size: batch.size, send_batch_max_size: 2 * batch.size } };
}

/** Passes everything that arrives at `entry` to the destinations that take this signal. */
export function deliver(
  document: ConfigDocument,
  signal: Signal,
  entry: Component,
  destinations: readonly Destination[],
  fleet: Fleet,
): void {
  const batch = batcher(fleet);
  const branchesOf = (some: readonly Destination[]): Branch[] =>
    some.flatMap(({ branches }) => branches.filter((branch) => branch.signal === signal));
  const addBranch = (from: Component, guards: Component[], { name, processors, exporters }: Branch): void =>
    document.addPipeline(signal, name, { from, through: [...guards, ...processors, batch], to: exporters });
  const addFork = (from: Component, name: string, condition: string): Component => {
    const next = connector(name);
    document.addPipeline(signal, name, { from, through: [filter(name, signal, "propagate", [condition])], to: [next] });
    return next;
  };

  // The forks only save work. It is each route's own gate that keeps other namespaces' data out.
  const addTree = (from: Component, name: string, tenants: readonly Tenant[]): void => {
    for (const [i, part] of split(tenants, TREE_WIDTH).entries()) {
      const [[first, branches], [last]] = [part[0], part.at(-1)] as [Tenant, Tenant];
      const outside = `${NAMESPACE} < ${literal(first)} or ${NAMESPACE} > ${literal(last)}`;
      const shared = part.length > 1 || (branches.length > 1 && tenants.length > 1);
      if (shared) addTree(addFork(from, `${name}${i}`, outside), `${name}${i}`, part);
      else {
        const gate = filter(`_gate_${first}`, signal, "propagate", [`${NAMESPACE} != ${literal(first)}`]);
        for (const branch of branches) addBranch(from, [gate], branch);
      }
    }
  };

  const byNamespace = groupBy(destinations, ({ namespace }) => namespace);
  const clusterWide = branchesOf(byNamespace.get(undefined) ?? []);
  const tenants = [...byNamespace]
    .flatMap(([namespace, routes]): Tenant[] => (namespace === undefined ? [] : [[namespace, branchesOf(routes)]]))
    .filter(([, branches]) => branches.length > 0)
    .sort(([a], [b]) => compareText(a, b));

  for (const branch of clusterWide) addBranch(entry, [], branch);
  if (tenants.length > 0) addTree(addFork(entry, "_tree", UNVERIFIED), "_tree", tenants);
  else if (clusterWide.length === 0) {
    // Senders get the same answer whether or not anybody wants their data, and a pipeline must end in an exporter.
    const everything = filter("_unwanted", signal, "silent", [`${resourceAttribute(INPUT_KEY)} != ""`]);
    document.addPipeline(signal, "_unwanted", {
      from: entry,
      through: [everything],
      to: [{ id: "debug", config: {} }],
    });
  }
}

// The collectors as they should be.
import type { PodTemplateSpec } from "../../../kube/generated/types.ts";
import { digest } from "../../../kube/json.ts";
import type { Secret } from "../../../kube/kinds.ts";
import type { Problem } from "../../../runtime/problems.ts";
import type { Fleet } from "../api/gateway.ts";
import type { Role } from "../api/names.ts";
import { compile } from "../config/compile.ts";
import type { Destination } from "../destination.ts";
import { queueBytes } from "../outputs/exporters.ts";
import type { Release } from "./ledger.ts";
import { configSecrets, podTemplate, usableBytes } from "./workloads.ts";

/** Queued data takes about this many times its size on the wire. */
const QUEUE_OVERHEAD = 5;

export interface Build {
  readonly release: Release;
  readonly collectors: readonly {
    readonly role: Role;
    readonly configs: readonly Secret[];
    readonly template: PodTemplateSpec;
  }[];
  readonly warnings: readonly Problem[];
}

function memoryWarnings(fleet: Fleet, destinations: readonly Destination[]): Problem[] {
  const role = fleet.gateway ? "gateway" : "agent";
  const queues = destinations.flatMap(({ branches }) => branches.flatMap(({ exporters }) => exporters)).length;
  const [full, usable] = [queues * queueBytes(fleet) * QUEUE_OVERHEAD, usableBytes(role, fleet)].map((bytes) =>
    Math.round(bytes / 2 ** 20),
  ) as [number, number];
  if (full <= usable) return [];
  const problem = `lets ${queues} queues take about ${full} MiB when all are full, and a collector refuses everybody's data from ${usable} MiB`;
  return [
    { field: "spec.routes.queueSize", problem, remedy: `Lower it, or raise spec.${role}.resources.limits.memory.` },
  ];
}

export function build(
  fleet: Fleet,
  members: readonly Destination[],
  pull: Destination | undefined,
  pipelines: Release["pipelines"],
  image: string,
): Build {
  const collectors = compile(fleet, pull ? [...members, pull] : members).map((collector) => {
    const configs = configSecrets(collector, fleet.namespace);
    return {
      role: collector.role,
      configs,
      template: podTemplate(
        collector,
        configs.map(({ metadata }) => metadata.name),
        fleet,
        image,
      ),
    };
  });
  return {
    release: {
      revision: digest(collectors.map(({ template }) => template)),
      members: Object.fromEntries(members.map((destination) => [destination.key, digest(destination)])),
      pipelines,
      configs: collectors.flatMap(({ configs }) => configs.map(({ metadata }) => metadata.name)),
    },
    collectors,
    warnings: memoryWarnings(fleet, members),
  };
}

// npm run bench -- [SUITE...] [--peer NAME=PATH]... [--scale FACTOR]
import { availableParallelism, cpus } from "node:os";
import { parseArgs } from "node:util";
import type { BenchOptions, Suite } from "./harness/suite.ts";
import { formatTable } from "./harness/table.ts";

interface Entry {
  load(): Promise<{ run: Suite }>;
  /** Runs only when named. */
  readonly long?: boolean;
}

const SUITES: Record<string, Entry> = {
  allocator: { load: () => import("./allocator/index.ts") },
  fluentd: { load: () => import("./fluentd/main.ts") },
  "fluentd-validated": { load: async () => ({ run: (await import("./fluentd/main.ts")).validated }) },
  "fluentd-growth": { load: async () => ({ run: (await import("./fluentd/main.ts")).growth }) },
  dashboards: { load: () => import("./grafana/dashboards.ts") },
  "dashboard-sizes": { load: async () => ({ run: (await import("./grafana/dashboards.ts")).runSizes }), long: true },
  grafanas: { load: () => import("./grafana/grafanas.ts") },
  fleet: { load: () => import("./grafana/fleet.ts"), long: true },
  soak: { load: () => import("./soak/index.ts"), long: true },
  controlplane: { load: () => import("./controlplane/startup.ts") },
  "collectors-switch": { load: () => import("./collectors/switch.ts"), long: true },
  collectors: { load: () => import("./collectors/index.ts") },
  routing: { load: () => import("./routing/index.ts") },
};

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { peer: { type: "string", multiple: true, default: [] }, scale: { type: "string", default: "1" } },
});
const scale = Number(values.scale);
const unknown = positionals.find((name) => !Object.hasOwn(SUITES, name));
if (unknown || !(scale > 0)) {
  console.error(
    unknown
      ? `There is no suite "${unknown}". Choose from ${Object.keys(SUITES).join(", ")}.`
      : "--scale must be above 0.",
  );
  process.exit(2);
}

const options: BenchOptions = {
  peers: Object.fromEntries(
    values.peer.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]),
  ),
  scaled: (count) => Math.max(1, Math.round(count * scale)),
  progress: (message) => console.error(`[${Math.round(process.uptime())} s] ${message}`),
};

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node.js ${process.version}, scale ${scale}\n`);
for (const [name, { load, long }] of Object.entries(SUITES)) {
  if (positionals.length > 0 ? !positionals.includes(name) : long) continue;
  for (const table of await (await load()).run(options)) console.log(formatTable(table));
}
process.exit(0);

// The two operators, each with its own CRDs.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { featuresFor } from "../../src/cli/feature-flags.ts";
import { servedPlurals } from "../../src/kube/discovery.ts";
import { parseYaml } from "../../src/kube/yaml.ts";
import { CustomResourceDefinition } from "../../src/runtime/crds/definition.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { installCrdsOf } from "../../test/support/operator.ts";
import { Program, SIGNALBOX } from "../../test/support/program.ts";
import { eventually } from "../../test/support/wait.ts";
import type { BenchOptions } from "../harness/suite.ts";

export interface Subject {
  readonly name: string;
  installCrds(cluster: Cluster): Promise<void>;
  start(kubeconfig: string, args?: readonly string[], environment?: NodeJS.ProcessEnv): Program;
}

const CONTROLLERS = "collector,allocator";

/** `BENCH_NODE_FLAGS` gives Node.js flags, such as `--cpu-prof`. */
export const signalbox: Subject = {
  name: "Signalbox",
  installCrds: async (cluster) => installCrdsOf(cluster, await featuresFor({ controllers: CONTROLLERS })),
  start(kubeconfig, more = []) {
    const nodeFlags = process.env.BENCH_NODE_FLAGS?.split(" ") ?? [];
    const listeners = ["--metrics-bind-address=127.0.0.1:0", "--health-probe-bind-address=0"];
    const args = ["run", `--kubeconfig=${kubeconfig}`, `--controllers=${CONTROLLERS}`, ...listeners];
    return new Program([...SIGNALBOX.toSpliced(1, 0, ...nodeFlags), ...args, ...more]);
  },
};

/** @param crds The folder of the peer's CRDs: `config/crd/bases` in its source. */
function upstream(program: string, crds: string): Subject {
  return {
    name: "upstream",
    async installCrds({ client }) {
      for (const file of readdirSync(crds)) {
        const crd = parseYaml(readFileSync(join(crds, file), "utf8")) as CustomResourceDefinition;
        const { resourceVersion } = (await client.get(CustomResourceDefinition, crd.metadata))?.metadata ?? {};
        if (resourceVersion)
          await client.replace(CustomResourceDefinition, { ...crd, metadata: { ...crd.metadata, resourceVersion } });
        else await client.create(CustomResourceDefinition, crd);
      }
      await eventually(async () => {
        const served = await servedPlurals(client, "opentelemetry.io/v1alpha1");
        if (served.filter((plural) => !plural.includes("/")).length < readdirSync(crds).length)
          throw new Error("The peer's CRDs are not served yet");
      });
    },
    start: (KUBECONFIG, args = [], environment = {}) =>
      new Program([program, "--metrics-addr=127.0.0.1:0", "--health-probe-addr=0", ...args], {
        KUBECONFIG,
        ENABLE_WEBHOOKS: "false",
        ...environment,
      }),
  };
}

/** The peer that the options name, if any. */
export function upstreamOf({ "otel-manager": program, "otel-crds": crds }: BenchOptions["peers"]): Subject | undefined {
  if (program && !crds) throw new Error("The peer needs its CRDs too. Add --peer otel-crds=SOURCE/config/crd/bases.");
  return program && crds ? upstream(program, crds) : undefined;
}

import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { digest } from "../../kube/json.ts";
import { formatYaml } from "../../kube/yaml.ts";
import { execute } from "../execute.ts";
import { COLLECTOR_MANIFEST, COLLECTOR_VERSION } from "./collector-manifest.ts";
import { requireTool, type Source } from "./source.ts";

export function fromCollectorBuilder(): Source {
  return {
    origin: "source, with the collector's builder",
    entry: `build-otelcol-${COLLECTOR_VERSION}-${digest(COLLECTOR_MANIFEST, 8)}`,
    file: "otelcol",
    async fetch(directory, { environment, signal, progress }) {
      const go = requireTool(["go"], environment);
      progress?.("The first build takes about ten minutes on two cores.");
      const cwd = join(directory, "work");
      const options = { cwd, signal, env: { ...environment, GOBIN: cwd } };
      await mkdir(cwd);
      await writeFile(join(cwd, "manifest.yaml"), formatYaml(COLLECTOR_MANIFEST));
      await execute([go, "install", `go.opentelemetry.io/collector/cmd/builder@v${COLLECTOR_VERSION}`], options);
      // With -e, `go mod tidy` goes on when a proxy lacks a module that only some component's tests import.
      const GOFLAGS = `${(await execute([go, "env", "GOFLAGS"], options)).trim()} -e`;
      await execute([join(cwd, "builder"), "--config=manifest.yaml"], { ...options, env: { ...environment, GOFLAGS } });
      await rename(join(cwd, "out", "otelcol"), join(directory, "otelcol"));
      await rm(cwd, { recursive: true });
    },
  };
}

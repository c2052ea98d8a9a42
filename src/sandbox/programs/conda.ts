import { rename, rm } from "node:fs/promises";
import { join } from "node:path";
import { execute } from "../execute.ts";
import { requireTool, type Source } from "./source.ts";

/** These are Go programs, which need nothing else of their conda environment. */
export function fromConda(name: string, version: string, program: string): Source {
  return {
    origin: "conda-forge",
    entry: `conda-${name}-${version}`,
    file: `bin/${program}`,
    async fetch(directory, { environment: env, signal }) {
      const conda = requireTool(["micromamba", "mamba", "conda"], env);
      const prefix = join(directory, "environment");
      const flags = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel=conda-forge"];
      await execute([conda, "create", ...flags, "--prefix", prefix, `${name}=${version}`], { env, signal });
      await rename(join(prefix, "bin"), join(directory, "bin"));
      await rm(prefix, { recursive: true });
    },
  };
}

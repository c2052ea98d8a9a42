// Fetches the programs named, or else all that the tests use, so that no test spends its time limit on a download.
import { messageOf } from "../src/kube/errors.ts";
import { CATALOG } from "../src/sandbox/programs/catalog.ts";
import { type ProgramName, programPaths } from "../src/sandbox/programs/index.ts";

// The node's own programs are left to the cluster, which knows whether this machine can run one.
const USED_BY_TESTS = ["etcd", "kube-apiserver", "kubectl", "helm", "prometheus", "otelcol"];

function known(name: string): ProgramName {
  if (Object.hasOwn(CATALOG, name)) return name as ProgramName;
  throw new Error(`There is no program "${name}". Choose from ${Object.keys(CATALOG).join(", ")}.`);
}

try {
  const names = process.argv.length > 2 ? process.argv.slice(2) : USED_BY_TESTS;
  await programPaths(names.map(known), { environment: process.env, progress: console.error });
} catch (error) {
  console.error(`error: ${messageOf(error)}`);
  process.exitCode = 1;
}

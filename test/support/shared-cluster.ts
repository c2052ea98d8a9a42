// Vitest's global setup for test/cluster: one cluster, on which the files take turns.
import type { TestProject } from "vitest/node";
import type { ClusterRecord } from "../../src/sandbox/attach.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import { nodeSetting } from "./node-setting.ts";

declare module "vitest" {
  interface ProvidedContext {
    cluster: ClusterRecord;
  }
}

export default async function setUp(project: TestProject): Promise<() => Promise<void>> {
  const cluster = await startCluster({ environment: process.env, node: nodeSetting(), progress: console.error });
  project.provide("cluster", cluster.record);
  return cluster.stop;
}

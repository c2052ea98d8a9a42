import { inject } from "vitest";
import { attachCluster } from "../../src/sandbox/attach.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";

let attached: Promise<Cluster> | undefined;

/** The cluster that all of test/cluster shares. A test that needs Pods is skipped unless it `hasNode`. */
export function sharedCluster(): Promise<Cluster> {
  attached ??= attachCluster(inject("cluster"), { environment: process.env, progress: console.error });
  return attached;
}

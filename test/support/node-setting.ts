import type { ClusterOptions } from "../../src/sandbox/cluster-api.ts";

/** `off` is quicker for tests that need no Pods. CI sets `required`, so that no test skips for want of a node. */
export function nodeSetting(): ClusterOptions["node"] {
  const setting = process.env.SIGNALBOX_TEST_NODE || "auto";
  if (setting === "auto" || setting === "required" || setting === "off") return setting;
  throw new Error(`SIGNALBOX_TEST_NODE is "${setting}". It must be auto, required or off.`);
}

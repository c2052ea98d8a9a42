import { startCluster } from "../../src/sandbox/cluster.ts";
import { KUBERNETES_VERSION } from "../../src/sandbox/programs/catalog.ts";
import type { OpenApiDocument } from "./kubernetes.ts";

/** Asks a real API server, of the pinned version whatever else is installed. */
export async function openApiDocuments(paths: readonly string[]): Promise<Record<string, OpenApiDocument>> {
  const { client, stop } = await startCluster({
    environment: process.env,
    node: "off",
    controllerManager: false,
    kubernetesVersion: KUBERNETES_VERSION,
    progress: console.error,
  });
  try {
    const documents = paths.map(async (path) => [
      path,
      await client.json({ method: "GET", path: `/openapi/v3/${path}` }),
    ]);
    return Object.fromEntries(await Promise.all(documents));
  } finally {
    await stop();
  }
}

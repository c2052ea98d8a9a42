import { apiRoot, type Client } from "./client.ts";
import { tolerate } from "./errors.ts";

/** The resources and subresources of an API, sorted; none if it is not served. */
export async function servedPlurals(client: Client, apiVersion: string, signal?: AbortSignal): Promise<string[]> {
  const request = { method: "GET", path: apiRoot(apiVersion), signal };
  const answer = await client.json<{ resources?: { name: string }[] }>(request).catch(tolerate(404));
  return (answer?.resources ?? []).map(({ name }) => name).sort();
}

// Where no Pod can run: the real collector, on the config that the operator wrote, as a process on this machine.
import type { Client } from "../../kube/client.ts";
import { ConfigMap, Deployment } from "../../kube/kinds.ts";
import type { Tally } from "../demo/backend.ts";
import { freePort, LOOPBACK } from "../network.ts";
import { packageFile } from "../package-files.ts";
import type { Site } from "../site.ts";
import type { Backend, Party } from "./scenes.ts";

const freeAddress = async (): Promise<string> => `${LOOPBACK}:${await freePort()}`;

/** The config that the collector's Pods would mount. Its Deployment has the name of the Service that is sent to. */
async function writtenConfig(site: Site, client: Client, { namespace, endpoint }: Party): Promise<string> {
  let text: string | undefined;
  await site.until("the operator to write the collector's config", async () => {
    const workload = await client.get(Deployment, { namespace, name: new URL(endpoint).hostname });
    const name = workload?.spec?.template.spec?.volumes?.find(({ configMap }) => configMap)?.configMap?.name;
    text = name && (await client.get(ConfigMap, { namespace, name }))?.data?.["collector.yaml"];
    return text !== undefined;
  });
  return site.write("collector.yaml", text ?? "");
}

export async function startAsProcesses(
  site: Site,
  client: Client,
  party: Party,
  collector: string,
): Promise<Backend[]> {
  const startDemo = (name: string, file: string, ...args: string[]): Promise<number> =>
    site.host("start", name, [process.execPath, packageFile(`dist/sandbox/${file}`), ...args]);
  const backends: Backend[] = [];
  const exporters: Record<string, { endpoint: string }> = {};
  for (const name of party.backends) {
    const address = await freeAddress();
    const endpoint = `http://${address}`;
    await startDemo(name, "backend.mjs", address);
    exporters[`otlp_http/${name}`] = { endpoint };
    backends.push({ party, name, tally: async () => (await (await fetch(endpoint)).json()) as Tally });
  }

  // The collector lays a second file over the first. This one moves every address to loopback.
  const receiver = await freeAddress();
  const addresses = await site.write("addresses.json", {
    receivers: { otlp: { protocols: { http: { endpoint: receiver } } } },
    exporters,
    extensions: { health_check: { endpoint: await freeAddress() } },
    service: { telemetry: { metrics: { level: "none", readers: [] } } },
  });
  const configs = [await writtenConfig(site, client, party), addresses];
  await site.host("start", "collector", [collector, ...configs.map((path) => `--config=${path}`)]);
  await startDemo(party.application, "application.mjs", party.application, `http://${receiver}`);
  return backends;
}

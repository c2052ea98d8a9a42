// Puts the runtime together, runs it, and takes it down again.
import { setMaxListeners } from "node:events";
import { Client } from "../kube/client.ts";
import type { Connection } from "../kube/connection.ts";
import { messageOf, tolerate } from "../kube/errors.ts";
import type { WebhookClientConfig } from "../kube/generated/types.ts";
import { Namespace } from "../kube/kinds.ts";
import { manifest } from "../kube/objects.ts";
import { aborted, pause } from "../kube/time.ts";
import { Cache } from "./cache/cache.ts";
import { watchNamespaces } from "./cache/namespaces.ts";
import { installCrds } from "./crds/install.ts";
import type { InstallMode } from "./crds/modes.ts";
import { metricsRoutes, PROFILE_ROUTES, probeRoutes, serveRoutes } from "./endpoints.ts";
import type { Feature } from "./feature.ts";
import type { ListenAddress } from "./http.ts";
import { launch } from "./launch.ts";
import type { Logger } from "./log.ts";
import { Metrics } from "./metrics.ts";
import { Lanes } from "./reconcile/lanes.ts";
import { coordinate, createShare, type ShardSettings } from "./shards/coordinate.ts";
import { Intake } from "./shards/intake.ts";
import { runTasks } from "./tasks.ts";
import { startWebhooks, type WebhookContext, type WebhookServer, type WebhookSettings } from "./webhook/server.ts";

/** How long passes under way get to finish at shutdown. */
const GRACE_MS = 3000;

export interface OperatorSettings {
  readonly connection: Connection;
  readonly features: readonly Feature[];
  readonly namespace: string;
  readonly installCrds: InstallMode;
  readonly workers: number;
  readonly shards: ShardSettings;
  /** Absent if the API server has no way to reach this process. */
  readonly webhooks?: WebhookSettings;
  readonly addresses: {
    readonly metrics?: ListenAddress;
    readonly probes?: ListenAddress;
    readonly profiles?: ListenAddress;
  };
  readonly log: Logger;
}

async function ensureNamespace(client: Client, name: string): Promise<void> {
  const create = async (): Promise<unknown> =>
    (await client.get(Namespace, { name })) ?? client.create(Namespace, manifest(Namespace, { metadata: { name } }));
  await create().catch(tolerate(403, 409));
}

async function serveWebhooks(
  context: WebhookContext,
  settings: WebhookSettings | undefined,
): Promise<WebhookServer | undefined> {
  const { webhooks, resources, cache } = context;
  const converted = resources.flatMap(({ kind, otherVersions = [] }) =>
    otherVersions.map(({ name }) => `${kind} ${name}`),
  );
  const needs = [...webhooks.map(({ neededFor }) => neededFor), ...converted];
  if (needs.length === 0) return undefined;
  if (settings) return startWebhooks(context, settings);
  const required = webhooks.find((webhook) => webhook.required);
  if (required)
    throw new Error(`${required.neededFor} needs a webhook that the API server can reach. Pass --webhook-url.`);
  cache.context.log.warn({ off: needs }, "these need --webhook-url, since the API server cannot reach this process");
  return undefined;
}

/** Resolves after `stop` aborts and everything has been handed back. Rejects only if the operator cannot start. */
export async function runOperator(settings: OperatorSettings, stop: AbortSignal): Promise<void> {
  const { features, namespace, workers, shards, addresses, log, connection } = settings;
  const lifetime = new AbortController();
  const { signal } = lifetime;
  setMaxListeners(0, signal);
  const metrics = new Metrics();
  const client = Client.connect(connection, metrics.countRequest);
  // With connections of its own, so that a renewal never waits behind a backlog of other requests.
  const leaseClient = Client.connect(connection, metrics.countRequest);
  const share = createShare(shards);
  const intake = new Intake(share);
  let ready = false;

  const start = async (): Promise<() => Promise<void>> => {
    for (const feature of features) feature.registerMetrics?.(metrics.registry);
    metrics.gauge("leader_election_master_status", "1 while this replica holds any work.", [], () => [
      [[], Number(Boolean(share.selector))],
    ]);
    await serveRoutes(
      "probes",
      probeRoutes(() => ready),
      addresses.probes,
      log,
      signal,
    );
    await serveRoutes("metrics", metricsRoutes(metrics.registry), addresses.metrics, log, signal);
    await serveRoutes("profiles", PROFILE_ROUTES, addresses.profiles, log, signal);
    if (!connection.podNamespace) await ensureNamespace(client, namespace);

    const context = { client, log, signal };
    const cache = new Cache(context, await watchNamespaces(context, shards.namespaces));
    const resources = features.flatMap((feature) => feature.resources);
    const webhooks = features.flatMap((feature) => feature.webhooks ?? []);
    const install = (conversion?: WebhookClientConfig): ReturnType<typeof installCrds> =>
      installCrds(resources, { client, log, mode: settings.installCrds, conversion });
    const server = await serveWebhooks(
      { cache, metrics, namespace, resources, webhooks, repointCrds: install },
      settings.webhooks,
    );
    const crds = await install(server?.conversion);
    // The Service must lead here before any list that needs conversion can succeed.
    ready = true;

    const controllers = features.flatMap((feature) => feature.controllers);
    const reconciling = { cache, share, intake, metrics, workers, lanes: new Lanes(workers) };
    const launches = controllers.map((controller) =>
      launch(controller, reconciling, crds.get(controller.resource) ?? "unknown", shards),
    );
    await server?.register();
    const handBack = await coordinate(
      { ...context, client: leaseClient },
      share,
      controllers.map(({ resource }) => resource.kind),
      shards,
    );
    runTasks(
      features.flatMap((feature) => feature.tasks ?? []),
      cache,
      share,
    );
    void Promise.all(launches.map(({ settled }) => settled)).then(() =>
      log.info({ controllers: controllers.length }, "started"),
    );

    return async () => {
      await Promise.race([Promise.all(launches.map((running) => running.stop())), pause(GRACE_MS, signal)]);
      // Whatever is still under way must write nothing more once another replica can take over.
      share.isSecure = () => false;
      await handBack();
    };
  };

  try {
    const shutDown = await Promise.race([start(), aborted(stop)]);
    await aborted(stop);
    ready = false;
    const handedBack = shutDown?.().catch((error) =>
      log.warn({ error: messageOf(error) }, "the Lease could not be handed back"),
    );
    await Promise.race([handedBack, pause(3 * GRACE_MS, signal)]);
    log.info("stopped");
  } finally {
    lifetime.abort();
    client.close();
    leaseClient.close();
  }
}

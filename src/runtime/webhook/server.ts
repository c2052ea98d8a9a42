import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { hasCode, messageOf } from "../../kube/errors.ts";
import type { WebhookClientConfig } from "../../kube/generated/types.ts";
import type { JsonObject } from "../../kube/json.ts";
import { Secret } from "../../kube/kinds.ts";
import { secretText } from "../../kube/secrets.ts";
import { pause } from "../../kube/time.ts";
import { accessTo } from "../access.ts";
import type { Resource } from "../api/resource.ts";
import type { Cache } from "../cache/cache.ts";
import type { AdmissionRequest, Webhook } from "../feature.ts";
import { type ListenAddress, readLimited, respond, serve } from "../http.ts";
import type { Metrics } from "../metrics.ts";
import { passingEffects } from "../tasks.ts";
import { type ServingIdentity, servingIdentity } from "./identity.ts";
import { clientConfig, DEFAULT_WEBHOOK_SERVICE, hostOf, type Reach, register } from "./registration.ts";
import { answerAdmission, answerConversion, CONVERSION_PATH, type ConversionRequest } from "./reviews.ts";

/** A conversion review can hold a whole page of a list. */
const LARGEST_REVIEW_BYTES = 64 * 2 ** 20;
const LONGEST_WAIT_MS = 60_000;

export interface WebhookSettings {
  readonly reach: Reach;
  readonly address: ListenAddress;
  readonly certificateLifetimeMs: number;
}

export interface WebhookContext {
  readonly cache: Cache;
  readonly metrics: Metrics;
  readonly namespace: string;
  readonly resources: readonly Resource[];
  readonly webhooks: readonly Webhook[];
  repointCrds(conversion: WebhookClientConfig): Promise<unknown>;
}

export interface WebhookServer {
  /** For the CRDs. */
  readonly conversion: WebhookClientConfig;
  /** Tells the API server about the admission webhooks. Call it once the CRDs that they read are installed. */
  register(): Promise<void>;
}

type Handler = (request: unknown) => JsonObject | Promise<JsonObject>;

function listener({
  cache,
  metrics,
  resources,
  webhooks,
}: WebhookContext): (request: IncomingMessage, response: ServerResponse) => void {
  const handlers = new Map<string, Handler>([
    [CONVERSION_PATH, (request) => answerConversion(resources, request as ConversionRequest)],
  ]);
  for (const webhook of webhooks) {
    const effects = passingEffects(
      cache,
      accessTo(webhook.reads ?? [], `The webhook ${webhook.name}`),
      cache.context.signal,
    );
    handlers.set(webhook.path, (request) => answerAdmission(webhook, request as AdmissionRequest, effects));
  }
  return async (incoming, response) => {
    const path = incoming.url?.split("?")[0] ?? "";
    const handler = handlers.get(path);
    if (!handler) return respond(response, 404, "There is no such webhook.\n");
    try {
      const { apiVersion, kind, request } = JSON.parse((await readLimited(incoming, LARGEST_REVIEW_BYTES)).toString());
      const answer = { apiVersion, kind, response: { uid: request.uid, ...(await handler(request)) } };
      respond(response, 200, JSON.stringify(answer), "application/json");
    } catch (error) {
      respond(response, 400, `${messageOf(error)}\n`);
    }
    metrics.countAdmission(path, response.statusCode);
  };
}

/** Serves conversion and admission, with a certificate that it issues and renews itself. */
export async function startWebhooks(
  context: WebhookContext,
  { reach, address, certificateLifetimeMs }: WebhookSettings,
): Promise<WebhookServer> {
  const { namespace, webhooks } = context;
  const { client, log, signal } = context.cache.context;
  const host = hostOf(reach, namespace);
  const secret = { namespace, name: "service" in reach ? reach.service : DEFAULT_WEBHOOK_SERVICE };
  const request = {
    commonName: "signalbox",
    hosts: [host],
    usages: ["server"] as const,
    lifetimeMs: certificateLifetimeMs,
  };
  let identity = await servingIdentity(client, secret, request);
  const server = createServer({ cert: identity.certificate, key: identity.key }, listener(context));
  const port = await serve(server, address, signal);
  log.info({ server: "webhooks", port }, "listening");

  const registerAll = async ({ authority }: ServingIdentity): Promise<void> => {
    for (const webhook of webhooks) {
      await register(client, webhook, clientConfig(reach, namespace, webhook.path, authority), namespace).catch(
        (error) => {
          if (webhook.required || !hasCode(error, 403)) throw error;
          log.warn(`${webhook.neededFor} is off: this identity may not write webhook configurations`);
        },
      );
    }
  };
  const conversionOf = ({ authority }: ServingIdentity): WebhookClientConfig =>
    clientConfig(reach, namespace, CONVERSION_PATH, authority);
  const announce = async (renewed: ServingIdentity): Promise<void> => {
    if (renewed.authority !== identity.authority) await context.repointCrds(conversionOf(renewed));
    await registerAll(renewed);
  };
  const keepRenewed = async (): Promise<void> => {
    while (!signal.aborted) {
      await pause(Math.min(Math.max(identity.renewAt - Date.now(), 1000), LONGEST_WAIT_MS), signal);
      try {
        // The authority changes only if its Secret was deleted. Every replica must then move to the new one.
        const authority = secretText(await client.get(Secret, secret, signal), "ca.crt");
        if (authority === identity.authority && Date.now() < identity.renewAt) continue;
        const renewed = await servingIdentity(client, secret, request);
        server.setSecureContext({ cert: renewed.certificate, key: renewed.key });
        await announce(renewed);
        identity = renewed;
      } catch (error) {
        if (!signal.aborted)
          log.warn({ error: messageOf(error) }, "the webhook certificate could not be renewed; retrying");
      }
    }
  };
  void keepRenewed();
  return { conversion: conversionOf(identity), register: () => registerAll(identity) };
}

// A service account's tokens, each with the Secret that holds its only copy.
import { sha256 } from "../../../kube/json.ts";
import { Secret } from "../../../kube/kinds.ts";
import { manifest, timestamp } from "../../../kube/objects.ts";
import { secretData } from "../../../kube/secrets.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { Problem } from "../../../runtime/problems.ts";
import type { AccountStatus } from "../api/content.ts";
import { path } from "../client/api.ts";
import type { Call } from "../content/kind.ts";

const KEY = "operator.grafana.com/service-account-";
const TOKEN_ID = `${KEY}token-id`;
const ASKED_EXPIRY = "signalbox.dev/expires";
const CLOCK_SKEW_MS = 60_000;

export interface WantedToken {
  readonly name: string;
  readonly secretName: string;
  readonly expires?: string;
}

export interface LiveToken {
  readonly id: number;
  readonly name: string;
  readonly expiration?: string | null;
}

type TokenStatus = NonNullable<AccountStatus["tokens"]>[number];

export const tokensPath = (account: number): string => path`/api/serviceaccounts/${account}/tokens`;

export function generatedSecretName(instance: string, { metadata }: Custom, token: string): string {
  const readable = `${instance}-${metadata.name}-${token}`.toLowerCase().replace(/[^a-z0-9]+/g, "-");
  return `${readable.slice(0, 200)}-${sha256(`${metadata.uid}/${token}`).slice(0, 5)}`;
}

function isOwned(secret: Secret, { metadata }: Custom): boolean {
  return secret.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid) ?? false;
}

const askedExpiry = ({ expires }: WantedToken): string => (expires ? timestamp(Date.parse(expires)) : "never");

function holds(secret: Secret | undefined, live: LiveToken, token: WantedToken): boolean {
  const { [TOKEN_ID]: id, [ASKED_EXPIRY]: asked } = secret?.metadata.annotations ?? {};
  if (!secret?.data?.token || id !== String(live.id)) return false;
  if (asked) return asked === askedExpiry(token);
  // grafana-operator issued it. Grafana counts a lifetime from its own clock, so the times are only close.
  const timeOf = (text: string | null | undefined): number => Math.max(Date.parse(text ?? "") || 0, 0);
  return Math.abs(timeOf(live.expiration) - timeOf(token.expires)) < CLOCK_SKEW_MS;
}

function tokenSecret(token: WantedToken, issued: LiveToken & { key: string }, owner: Custom, old?: Secret): Secret {
  const { apiVersion, kind, metadata } = owner;
  const { name, namespace, uid = "" } = metadata;
  const instance = (owner.spec as { instanceName: string }).instanceName;
  const labels = Object.entries({ instance, name, uid }).filter(([, value]) => value.length <= 63);
  return manifest(Secret, {
    metadata: {
      ...old?.metadata,
      name: token.secretName,
      namespace,
      labels: {
        ...old?.metadata.labels,
        ...Object.fromEntries(labels.map(([key, value]) => [KEY + key, value])),
        "app.kubernetes.io/managed-by": "grafana-operator",
      },
      annotations: {
        ...old?.metadata.annotations,
        [`${KEY}name`]: name,
        [`${KEY}uid`]: uid,
        [`${KEY}token-name`]: token.name,
        [TOKEN_ID]: String(issued.id),
        [ASKED_EXPIRY]: askedExpiry(token),
      },
      ownerReferences: old?.metadata.ownerReferences ?? [{ apiVersion, kind, name, uid, controller: true }],
    },
    data: secretData({ token: issued.key }),
  });
}

/** Resolves to the token's id, or to nothing if its time has passed. */
async function ensure(
  account: number,
  token: WantedToken,
  live: LiveToken | undefined,
  call: Call,
): Promise<number | undefined> {
  const { api, object, effects } = call;
  // Not from the cache: a stale answer would revoke a token that was only just issued.
  const secret = await effects.client.get(Secret, { namespace: object.metadata.namespace, name: token.secretName });
  if (secret && !isOwned(secret, object)) {
    throw new Error(`Secret ${token.secretName} is not this resource's own. Choose another secretName`);
  }
  if (live && holds(secret, live, token)) return live.id;
  if (live) await api.delete(`${tokensPath(account)}/${Number(live.id)}`);
  const secondsToLive = token.expires ? Math.ceil((Date.parse(token.expires) - Date.now()) / 1000) : undefined;
  if (secondsToLive !== undefined && secondsToLive <= 0) return undefined;
  const issued = await api.send<LiveToken & { key: string }>("POST", tokensPath(account), {
    name: token.name,
    secondsToLive,
  });
  const next = tokenSecret(token, issued, object, secret);
  await (secret ? effects.client.replace(Secret, next) : effects.client.create(Secret, next));
  return issued.id;
}

/** Issues what is missing, and revokes what the status lists and the spec no longer does. Other tokens are left alone. */
export async function syncTokens(
  account: number,
  wanted: readonly WantedToken[],
  recorded: readonly TokenStatus[],
  call: Call,
): Promise<{ tokens: TokenStatus[]; warnings: Problem[] }> {
  const { api, object, effects } = call;
  const { namespace } = object.metadata;
  const live = await api.send<LiveToken[]>("GET", tokensPath(account));
  const named = (name: string): LiveToken | undefined => live.find((token) => token.name === name);
  for (const { name, secret } of recorded) {
    const unwanted = wanted.some((token) => token.name === name) ? undefined : named(name);
    if (unwanted) await api.delete(`${tokensPath(account)}/${Number(unwanted.id)}`);
    if (!secret?.name || wanted.some(({ secretName }) => secretName === secret.name)) continue;
    const stale = await effects.client.get(Secret, { namespace, name: secret.name });
    if (stale && isOwned(stale, object)) await effects.client.delete(Secret, stale.metadata);
  }
  const tokens: TokenStatus[] = [];
  const warnings: Problem[] = [];
  for (const [i, token] of wanted.entries()) {
    const id = await ensure(account, token, named(token.name), call);
    const expires = token.expires && timestamp(Date.parse(token.expires));
    if (id !== undefined) tokens.push({ id, name: token.name, expires, secret: { name: token.secretName, namespace } });
    else warnings.push({ field: `spec.tokens[${i}].expires`, problem: "has passed", remedy: "Set a later time." });
  }
  return { tokens, warnings };
}

// etcd's JSON gateway, over mutual TLS.
import type { IncomingMessage } from "node:http";
import { request } from "node:https";
import type { Duplex } from "node:stream";
import { connect } from "node:tls";
import type { Secret } from "../../../kube/kinds.ts";
import { secretText } from "../../../kube/secrets.ts";
import { readLimited } from "../../../runtime/http.ts";
import { ETCD_CLIENT_PORT } from "../api/names.ts";

const LARGEST_ANSWER_BYTES = 1 << 20;

export interface EtcdCredentials {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

export interface EtcdTarget {
  readonly credentials: EtcdCredentials;
  /** The address to connect to, which the certificate must hold unless there is a `servername`. */
  readonly host: string;
  readonly servername?: string;
  /** A connection that is already open, such as a forwarded port. */
  readonly socket?: Duplex;
}

/** etcd answered, and said no. */
export class EtcdError extends Error {}

export function etcdCredentials(
  authority: Secret | undefined,
  client: Secret | undefined,
): EtcdCredentials | undefined {
  const [ca, cert, key] = [
    secretText(authority, "tls.crt"),
    secretText(client, "tls.crt"),
    secretText(client, "tls.key"),
  ];
  return ca && cert && key ? { ca, cert, key } : undefined;
}

async function readJson<T>(response: IncomingMessage): Promise<T> {
  const text = (await readLimited(response, LARGEST_ANSWER_BYTES)).toString();
  try {
    return JSON.parse(text);
  } catch {
    throw new EtcdError(`etcd answered ${response.statusCode} with something other than JSON`);
  }
}

/** Resolves to a successful answer with its body unread. Each call has a connection of its own. */
export async function openCall(
  target: EtcdTarget,
  path: string,
  body: object,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  const { credentials, host, servername, socket } = target;
  const createConnection = (): Duplex => connect({ ...credentials, host, port: ETCD_CLIENT_PORT, servername, socket });
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ method: "POST", host, path: `/v3/${path}`, createConnection, signal }, resolve)
      .on("error", reject)
      .end(JSON.stringify(body));
  });
  if (response.statusCode === 200) return response;
  const { message } = await readJson<{ message?: string }>(response);
  throw new EtcdError(message ?? `etcd answered ${response.statusCode}`);
}

export async function call<T>(target: EtcdTarget, path: string, body: object, signal: AbortSignal): Promise<T> {
  return readJson(await openCall(target, path, body, signal));
}

// Models that live behind a URL.
import { promisify } from "node:util";
import { gunzip, gunzipSync, gzip } from "node:zlib";
import { messageOf } from "../../../kube/errors.ts";
import { getOrCreate, sha256 } from "../../../kube/json.ts";
import { MODEL_LIMIT_BYTES } from "../api/model.ts";
import type { GrafanaSettings } from "../settings.ts";
import { type Answer, basicAuthorization, Connections } from "./http.ts";

const DEADLINE_MS = 30_000;
const MOST_REDIRECTS = 5;
const RETRY_STALE_MS = 60_000;
const UNUSED_LIFETIME_MS = 48 * 3_600_000;

export interface Wanted {
  readonly url: string;
  readonly authorization?: string;
  readonly maxAgeMs: number;
  /** Told the status code of each answer. */
  count?(code: number): void;
}

export interface Download {
  text(): string;
  readonly expiresInMs: number;
  /** Why this is an old copy. */
  readonly staleBecause?: string;
}

interface Copy {
  readonly gzipped: Buffer;
  readonly validators: Record<string, string>;
  checkedAt: number;
  usedAt: number;
}

/** Keeps each download gzipped until it expires, and then asks whether it changed. */
export class Downloads {
  readonly #settings: Pick<GrafanaSettings, "allowedAddresses" | "proxyFor">;
  readonly #now: () => number;
  readonly #copies = new Map<string, Copy>();
  readonly #running = new Map<string, Promise<Copy>>();
  readonly #connections = new Map<string | undefined, Connections>();

  constructor(settings: Pick<GrafanaSettings, "allowedAddresses" | "proxyFor">, now = Date.now) {
    this.#settings = settings;
    this.#now = now;
  }

  /** `limited` runs the part that uses the network. If that fails, an expired copy is better than none. */
  async get(wanted: Wanted, limited: <T>(work: () => Promise<T>) => Promise<T>): Promise<Download> {
    const key = sha256(`${wanted.url}\n${wanted.authorization}`);
    const old = this.#copies.get(key);
    const use = (copy: Copy, staleBecause?: string): Download => {
      copy.usedAt = this.#now();
      const expiresInMs = staleBecause ? RETRY_STALE_MS : copy.checkedAt + wanted.maxAgeMs - this.#now();
      return { text: () => gunzipSync(copy.gzipped).toString(), expiresInMs, staleBecause };
    };
    if (old && this.#now() < old.checkedAt + wanted.maxAgeMs) return use(old);
    const refresh = (): Promise<Copy> => this.#refresh(wanted, old).finally(() => this.#running.delete(key));
    try {
      const copy = await limited(async () => {
        const latest = this.#copies.get(key);
        return latest && latest !== old ? latest : getOrCreate(this.#running, key, refresh);
      });
      this.#copies.set(key, copy);
      return use(copy);
    } catch (error) {
      if (!old) throw error;
      return use(old, messageOf(error));
    }
  }

  forgetUnused(): void {
    for (const [key, copy] of this.#copies)
      if (this.#now() - copy.usedAt > UNUSED_LIFETIME_MS) this.#copies.delete(key);
  }

  async #refresh(wanted: Wanted, old: Copy | undefined): Promise<Copy> {
    const { code, headers, body } = await this.#follow(wanted, old?.validators);
    const times = { checkedAt: this.#now(), usedAt: this.#now() };
    if (code === 304 && old) return { ...old, ...times };
    if (code !== 200) throw new Error(`the server answered ${code}`);
    const plain = headers["content-encoding"] === "gzip" ? await unpack(body) : body;
    const { etag, "last-modified": modified } = headers;
    const validators = { ...(etag && { "if-none-match": etag }), ...(modified && { "if-modified-since": modified }) };
    // Copied, since zlib's result keeps a much larger buffer alive.
    return { gzipped: Buffer.from(await promisify(gzip)(plain)), validators, ...times };
  }

  async #follow(wanted: Wanted, validators: Record<string, string> | undefined): Promise<Answer> {
    const deadline = performance.now() + DEADLINE_MS;
    const first = URL.parse(wanted.url);
    if (!first) throw new Error("it is not a URL");
    const embedded =
      first.username && basicAuthorization(decodeURIComponent(first.username), decodeURIComponent(first.password));
    const authorization = wanted.authorization ?? embedded;
    let url = first;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects += 1) {
      const proxy = this.#settings.proxyFor(url.href);
      const route = { proxy, guard: { allowed: this.#settings.allowedAddresses } };
      const answer = await getOrCreate(this.#connections, proxy, () => new Connections(route)).send({
        method: "GET",
        origin: url,
        path: url.pathname + url.search,
        headers: {
          "user-agent": "signalbox",
          "accept-encoding": "gzip",
          ...validators,
          ...(authorization && url.origin === first.origin && { authorization }),
        },
        timeoutMs: Math.max(Math.ceil((deadline - performance.now()) / 1000), 0) * 1000,
        limitBytes: MODEL_LIMIT_BYTES,
      });
      wanted.count?.(answer.code);
      if (![301, 302, 303, 307, 308].includes(answer.code)) return answer;
      const next = URL.parse(answer.headers.location ?? "", url.href);
      if (next?.protocol !== "https:" && next?.protocol !== url.protocol) {
        throw new Error("the server redirects to an address that is not HTTPS");
      }
      url = next;
    }
    throw new Error(`the server redirects more than ${MOST_REDIRECTS} times`);
  }
}

async function unpack(body: Buffer): Promise<Buffer> {
  try {
    return await promisify(gunzip)(body, { maxOutputLength: MODEL_LIMIT_BYTES });
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
    throw new Error(`the answer unpacks to more than ${MODEL_LIMIT_BYTES} bytes`, { cause });
  }
}

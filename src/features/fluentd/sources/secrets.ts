import type { Client } from "../../../kube/client.ts";
import { hasCode } from "../../../kube/errors.ts";
import { getOrCreate, sameJson } from "../../../kube/json.ts";
import { Secret } from "../../../kube/kinds.ts";
import type { Labels } from "../../../kube/objects.ts";
import { pause } from "../../../kube/time.ts";
import { follow } from "../../../kube/watch.ts";
import type { Logger } from "../../../runtime/log.ts";

/** How often a Secret that may not be watched is asked for again. */
const POLL_MS = 60_000;

export type SecretState =
  | { readonly labels?: Labels; readonly data: Readonly<Record<string, string>> }
  | "missing"
  | "forbidden"
  | "unreachable";

interface Watch {
  readonly stop: AbortController;
  state: Promise<SecretState>;
}

const stateOf = (secret: Secret | undefined): SecretState =>
  secret ? { labels: secret.metadata.labels, data: secret.data ?? {} } : "missing";

/** One watch for each Secret in use, by its name, so that a Role for that one Secret is enough. */
export class SecretWatches {
  readonly #client: Client;
  readonly #log: Logger;
  readonly #changed: (namespace: string) => void;
  readonly #watches = new Map<string, Map<string, Watch>>();
  #saidForbidden = false;

  constructor(client: Client, log: Logger, signal: AbortSignal, changed: (namespace: string) => void) {
    this.#client = client;
    this.#log = log;
    this.#changed = changed;
    signal.addEventListener("abort", () => {
      for (const namespace of this.#watches.keys()) this.keep(namespace, new Set());
    });
  }

  get(namespace: string, name: string): Promise<SecretState> {
    const watches = getOrCreate(this.#watches, namespace, () => new Map());
    return getOrCreate(watches, name, () => this.#start(namespace, name)).state;
  }

  keep(namespace: string, names: ReadonlySet<string>): void {
    const watches = this.#watches.get(namespace);
    for (const [name, { stop }] of watches ?? []) if (!names.has(name) && watches?.delete(name)) stop.abort();
    if (watches?.size === 0) this.#watches.delete(namespace);
  }

  #start(namespace: string, name: string): Watch {
    const stop = new AbortController();
    let known: SecretState | undefined;
    const watch: Watch = {
      stop,
      state: new Promise((resolve) => {
        void this.#follow(namespace, name, stop.signal, (state) => {
          if (known !== undefined && (state === "unreachable" || sameJson(known, state))) return;
          if (known === undefined) resolve(state);
          else {
            watch.state = Promise.resolve(state);
            this.#changed(namespace);
          }
          known = state;
        });
      }),
    };
    return watch;
  }

  async #follow(
    namespace: string,
    name: string,
    signal: AbortSignal,
    tell: (state: SecretState) => void,
  ): Promise<void> {
    while (!signal.aborted) {
      const refused = new AbortController();
      const options = {
        namespace,
        fieldSelector: `metadata.name=${name}`,
        signal: AbortSignal.any([signal, refused.signal]),
      };
      let listed: Secret | undefined;
      await follow(this.#client, Secret, options, {
        begin: () => {
          listed = undefined;
        },
        put: (secret) => {
          listed = secret;
          tell(stateOf(secret));
        },
        synced: () => tell(stateOf(listed)),
        remove: () => tell("missing"),
        failed: (error) => (hasCode(error, 403) ? refused.abort() : tell("unreachable")),
      });
      tell(await this.#client.get(Secret, { namespace, name }, signal).then(stateOf, (error) => this.#failure(error)));
      await pause(POLL_MS, signal);
    }
  }

  #failure(error: unknown): SecretState {
    if (!hasCode(error, 403)) return "unreachable";
    if (!this.#saidForbidden)
      this.#log.warn("The role does not allow reading a Secret that a config uses, so that config is refused.");
    this.#saidForbidden = true;
    return "forbidden";
  }
}

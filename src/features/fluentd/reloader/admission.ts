// Whether one config may join the others: it must compile, take no name that is taken, and pass a dry run.
import { compileAdmin } from "../compile/admin.ts";
import { type Complaint, Draft, type SecretValues, secretKey } from "../compile/draft.ts";
import type { CompileSettings, Plugins } from "../compile/settings.ts";
import { compileTenant } from "../compile/tenant.ts";
import type { Compilation, Unit } from "../compile/unit.ts";
import type { Input } from "../output/last-good.ts";
import type { Source } from "../sources/source.ts";
import { ConfigError } from "../syntax/errors.ts";
import type { Claims } from "./claims.ts";
import type { Objection, Validate } from "./validator.ts";

export interface Version {
  readonly input: Input;
  readonly unit: Unit;
}

export interface Attempt {
  /** Present if the config compiled, even if Fluentd then objected to it. */
  readonly version?: Version;
  readonly error?: Complaint;
  readonly warnings: readonly Complaint[];
  readonly secretNames: readonly string[];
  /** The error may pass by itself. */
  readonly transient?: boolean;
}

export interface AdmissionPorts {
  readonly secret: Source["secret"];
  readonly validate: Validate | undefined;
  readonly claims: Claims;
  plugins(): Plugins;
}

const MOST_WARNINGS = 10;

/** Masking would not do: which of a tenant's own words were masked would tell it what the Secret holds. */
function withoutAdminSecrets(objection: Objection, sealed: readonly number[]): Objection {
  const { at, timedOut } = objection;
  if (timedOut || !sealed.some((place) => place === (at ?? place))) return objection;
  const message =
    "Fluentd refuses this. Its message is withheld, since it may quote a Secret of an administrator's plugin. " +
    "Check the parameters that you give that plugin.";
  return { message, at };
}

export class Admission {
  readonly #adminNamespace: string;
  readonly #settings: CompileSettings;
  readonly #ports: AdmissionPorts;
  /** By namespace, the digest of the last unit that Fluentd accepted. */
  readonly #passed = new Map<string, string>();
  /** By namespace, the last unit that Fluentd would not take when it was running. */
  readonly #refused = new Map<string, readonly [digest: string, objection: Objection]>();

  constructor(adminNamespace: string, settings: CompileSettings, ports: AdmissionPorts) {
    this.#adminNamespace = adminNamespace;
    this.#settings = settings;
    this.#ports = ports;
  }

  /** @param input its `secrets` stand in for any that can no longer be read. */
  async attempt(namespace: string, input: Input): Promise<Attempt> {
    const draft = new Draft(namespace, input.documents);
    const secrets: Record<string, string> = {};
    const outcome = (rest: Omit<Attempt, "secretNames">): Attempt => ({
      ...rest,
      secretNames: draft.references.map(({ name }) => name),
    });
    try {
      const root = draft.parse();
      await this.#loadSecrets(namespace, draft, input.secrets, secrets);
      draft.fill(root, secrets);
      const compilation =
        namespace === this.#adminNamespace
          ? compileAdmin(root)
          : compileTenant(namespace, root, this.#settings, this.#ports.plugins());
      const { unit } = compilation;
      this.#ports.claims.check(namespace, unit.claims);
      const version = { input: { ...input, secrets }, unit };
      const warnings = compilation.warnings.slice(0, MOST_WARNINGS).map((warning) => draft.complaint(warning, secrets));
      const objection = await this.#objection(namespace, compilation);
      const error = objection && draft.complaint({ at: undefined, ...objection }, secrets);
      return outcome({ version, warnings, error, transient: objection?.timedOut });
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      return outcome({ error: draft.complaint(error, secrets), warnings: [] });
    }
  }

  refuse(namespace: string, { digest }: Unit): void {
    const message = "Fluentd refused to reload with this config. Its log says why; correct the config.";
    this.#refused.set(namespace, [digest, { message }]);
  }

  /** Whether a refusal stands against the namespace's current version. Any other version lifts it. */
  upholdRefusal(namespace: string, current: Version | undefined): boolean {
    if (this.#refused.get(namespace)?.[0] !== current?.unit.digest) this.#refused.delete(namespace);
    return this.#refused.has(namespace);
  }

  forget(namespace: string): void {
    this.#passed.delete(namespace);
    this.#refused.delete(namespace);
  }

  async #loadSecrets(
    namespace: string,
    draft: Draft,
    spare: SecretValues,
    into: Record<string, string>,
  ): Promise<void> {
    const answers = await Promise.all(draft.references.map(({ name }) => this.#ports.secret(namespace, name)));
    for (const [i, reference] of draft.references.entries()) {
      const { name, key, at } = reference;
      const answer = answers[i] ?? { data: {} };
      const fresh = "data" in answer && Object.hasOwn(answer.data, key) ? answer.data[key] : undefined;
      const value = fresh ?? spare[secretKey(reference)];
      if (value === undefined) {
        const why = "data" in answer ? `has no key ${JSON.stringify(key)}` : answer.unavailable;
        throw new ConfigError(at, `the Secret ${name} ${why}`, "Provide it, or remove the template.");
      }
      into[secretKey(reference)] = value;
    }
  }

  async #objection(namespace: string, { unit, trial, sealed }: Compilation): Promise<Objection | undefined> {
    const { digest } = unit;
    const [refusedDigest, objection] = this.#refused.get(namespace) ?? [];
    if (refusedDigest === digest) return objection;
    if (this.#passed.get(namespace) === digest || trial.children.length === 0) return undefined;
    const judgement = await this.#ports.validate?.(namespace, trial);
    if (typeof judgement === "object") return withoutAdminSecrets(judgement, sealed);
    this.#passed.set(namespace, digest);
    return undefined;
  }
}

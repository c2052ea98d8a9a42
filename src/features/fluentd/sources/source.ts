import type { Labels } from "../../../kube/objects.ts";
import type { Complaint, Document } from "../compile/draft.ts";
import type { Writer } from "../compile/mounted-file.ts";

export interface NamespaceConfig {
  readonly uid: string;
  /** At least one, in the order in which they are joined. */
  readonly documents: readonly Document[];
}

/** A Secret's `data`, or a clause that says why it cannot be had. */
export type SecretAnswer = { readonly data: Readonly<Record<string, string>> } | { readonly unavailable: string };

export interface Verdict {
  /** What was judged. None if the namespace has no config. */
  readonly documents: readonly Document[];
  readonly error?: Complaint;
  readonly warnings: readonly Complaint[];
}

export interface Changes {
  /** The namespace's config, or something that it uses, may have changed. */
  config(namespace: string): void;
  /** Its containers on this node, or its labels, have changed. */
  writers(namespace: string): void;
}

/** Where the namespaces' configs come from, and where their verdicts go. */
export interface Source {
  /** Resolves once everything is loaded, by when `changes` has been told of every namespace. */
  start(changes: Changes): Promise<void>;
  read(namespace: string): Promise<NamespaceConfig | undefined>;
  /** The Secret is then watched, until `keepSecrets` no longer names it. */
  secret(namespace: string, name: string): Promise<SecretAnswer>;
  keepSecrets(namespace: string, names: ReadonlySet<string>): void;
  writers(namespace: string): { readonly labels: Labels; readonly writers: readonly Writer[] };
  report(namespace: string, verdict: Verdict): void;
  /** Resolves once every verdict so far has been reported. */
  flush(): Promise<void>;
}

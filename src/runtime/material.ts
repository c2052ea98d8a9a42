// Descriptions of what the runtime can make inside a Secret.

/** A random value under one key, made once. */
export interface Password {
  readonly type: "password";
  readonly key: string;
  /** How many random bytes; they are written in padded URL-safe base64. */
  readonly bytes: number;
}

/** A certificate authority under `tls.crt` and `tls.key`. It is never replaced, nor made again once it has issued leaves. */
export interface Authority {
  readonly type: "authority";
  readonly commonName: string;
  readonly lifetimeMs: number;
}

/** A signing key under `tls.key`, with its public key under `tls.crt`. Made once. */
export interface SigningKey {
  readonly type: "signing-key";
}

/**
 * A certificate and key under `tls.crt` and `tls.key`, with the issuer's certificate under `ca.crt`. It is issued again
 * when two thirds of its life have passed, and when its description or its issuer changes.
 */
export interface Leaf {
  readonly type: "leaf";
  /** The name of the authority's Secret, in the same namespace. If that is a child, it must come earlier in the plan. */
  readonly issuer: string;
  readonly commonName: string;
  readonly organizations?: readonly string[];
  /** DNS names and IP addresses. */
  readonly hosts?: readonly string[];
  readonly usages: readonly ("server" | "client")[];
  readonly lifetimeMs: number;
  /** Further values to store, made from the PEM texts each time the leaf is issued: a kubeconfig, say. */
  extras?(issued: {
    readonly certificate: string;
    readonly key: string;
    readonly authority: string;
  }): Record<string, string>;
}

export type Material = Password | Authority | SigningKey | Leaf;

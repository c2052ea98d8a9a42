import xxhash from "xxhash-wasm";
import type { Draft } from "./relabel/draft.ts";

const { h32, h64 } = await xxhash();

/** Valid UTF-8 text from Kubernetes or Prometheus never holds this by chance. */
const SEPARATOR = "\u0000";

export function hash32(text: string): number {
  return h32(text) | 0;
}

export interface Fingerprint {
  /** Targets of one job with the same identity would produce the same series, so only one of them is scraped. */
  readonly identity: bigint;
  /** Depends on the job and the URL alone, so that a target stays where it is when its other labels change. */
  readonly placement: number;
}

export function fingerprint(job: string, relabelled: Draft): Fingerprint {
  const labels: string[] = [];
  const parameters: string[] = [];
  relabelled.forEach((name, value) => {
    if (name.startsWith("__meta_")) return;
    const pair = name + SEPARATOR + value;
    labels.push(pair);
    if (name.startsWith("__param_")) parameters.push(pair);
  });
  const url = [job, relabelled.get("__address__"), relabelled.get("__metrics_path__"), ...parameters.sort()];
  return { identity: h64(labels.sort().join(SEPARATOR)), placement: hash32(url.join(SEPARATOR)) };
}

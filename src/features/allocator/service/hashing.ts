import xxhash from "xxhash-wasm";
import { ADDRESS } from "./labels.ts";
import type { Draft } from "./relabel/draft.ts";

const { h32, h64 } = await xxhash();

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
  const names: string[] = [];
  relabelled.forEach((name) => {
    if (!name.startsWith("__meta_")) names.push(name);
  });
  let labels = "";
  let url = job;
  for (const name of names.sort()) {
    const pair = SEPARATOR + name + SEPARATOR + relabelled.get(name);
    labels += pair;
    if (name === ADDRESS || name === "__metrics_path__" || name.startsWith("__param_")) url += pair;
  }
  return { identity: h64(labels), placement: hash32(url) };
}

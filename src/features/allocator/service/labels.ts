// Targets as layers of shared labels. A Pod's labels are held, and encoded, once for all of its ports and jobs.
import type { Labels } from "../../../kube/objects.ts";
import { memoize } from "./memo.ts";

export const ADDRESS = "__address__";

export type LabelPair = readonly [name: string, value: string | number | boolean | undefined];

const sharedName = memoize(20_000, (name) => name);

/** An immutable set of labels. As in Prometheus, a label with an empty value is an absent one. */
export class Layer {
  /** Names at even positions, each followed by its value: a fraction of the size of a Map. */
  readonly cells: readonly string[];
  #json: string | undefined;

  /** The names must differ. */
  constructor(pairs: Iterable<LabelPair>) {
    const cells: string[] = [];
    for (const [name, value] of pairs) {
      if (value !== undefined && value !== "") cells.push(sharedName(name), String(value));
    }
    // An array that has grown holds spare room. Its copy does not.
    this.cells = cells.slice();
  }

  get(name: string): string | undefined {
    const { cells } = this;
    for (let i = 0; i < cells.length; i += 2) if (cells[i] === name) return cells[i + 1];
    return undefined;
  }

  forEach(visit: (name: string, value: string) => void): void {
    const { cells } = this;
    for (let i = 0; i < cells.length; i += 2) visit(cells[i] as string, cells[i + 1] as string);
  }

  equals(other: Layer): boolean {
    return this === other || sameItems(this.cells, other.cells, Object.is);
  }

  /** The members of a JSON object, each after a comma. */
  get json(): string {
    this.#json ??= this.cells.map((cell, i) => `${i % 2 === 0 ? "," : ":"}${JSON.stringify(cell)}`).join("");
    return this.#json;
  }
}

const layerOfJson = memoize(5000, (json) => new Layer(JSON.parse(json)));

/** A layer that many objects are likely to have in common, such as the container of every replica. */
export function sharedLayer(pairs: readonly LabelPair[]): Layer {
  return layerOfJson(JSON.stringify(pairs.filter(([, value]) => value !== undefined)));
}

/** A target as discovered. No label is in two of its layers, and none of them has `__address__`. */
export interface Target {
  readonly address: string;
  readonly layers: readonly Layer[];
}

export function sameItems<T>(a: readonly T[], b: readonly T[], same: (a: T, b: T) => boolean): boolean {
  return a.length === b.length && a.every((item, i) => same(item, b[i] as T));
}

export function sameLayers(a: readonly Layer[], b: readonly Layer[]): boolean {
  return a === b || sameItems(a, b, (left, right) => left.equals(right));
}

export function labelIn(layers: readonly Layer[], name: string): string | undefined {
  for (const layer of layers) {
    const value = layer.get(name);
    if (value !== undefined) return value;
  }
  return undefined;
}

export function forEachLabel(target: Target, visit: (name: string, value: string) => void): void {
  visit(ADDRESS, target.address);
  for (const layer of target.layers) layer.forEach(visit);
}

export function labelsOf(target: Target): Labels {
  const pairs: [string, string][] = [];
  forEachLabel(target, (name, value) => pairs.push([name, value]));
  return Object.fromEntries(pairs);
}

/** One group of Prometheus's HTTP discovery format. */
export function encodeTarget({ address, layers }: Target): string {
  const quoted = JSON.stringify(address);
  let text = `{"targets":[${quoted}],"labels":{"${ADDRESS}":${quoted}`;
  for (const layer of layers) text += layer.json;
  return `${text}}}`;
}

/** The form that a Kubernetes key takes inside a label's name. */
export function sanitize(key: string): string {
  return key.replace(/[^a-zA-Z0-9_]/gu, "_");
}

export function joinHostPort(host: string, port: string | number): string {
  return host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
}

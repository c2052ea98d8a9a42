// Makes a pair of lossy conversions lossless. What a round trip would change rides along in an annotation.
import { digest, isRecord, type JsonObject, sameJson } from "../../../kube/json.ts";
import type { AnyObject } from "../../../kube/objects.ts";

export interface Version {
  /** The annotation that holds what the other version cannot say about a spec of this one. */
  readonly annotation: string;
  /** Converts a spec of this version to the other. */
  convert(spec: JsonObject): JsonObject;
}

/** Where a round trip leaves a value whose digest is `found`, the original had `value`. */
interface Correction {
  readonly path: readonly string[];
  readonly found: string;
  readonly value?: unknown;
}

/** The API server refuses an object with more annotation text than this. */
const ANNOTATION_BYTES = 256 * 1024;

function corrections(original: unknown, returned: unknown, path: readonly string[] = []): Correction[] {
  if (sameJson(original, returned)) return [];
  if (!isRecord(original) || !isRecord(returned)) return [{ path, found: digest(returned), value: original }];
  const keys = [...new Set([...Object.keys(original), ...Object.keys(returned)])].sort();
  return keys.flatMap((key) => corrections(original[key], returned[key], [...path, key]));
}

/** A value that has been edited since the correction was noted keeps the edit. */
function corrected(current: unknown, correction: Correction, depth = 0): unknown {
  const key = correction.path[depth];
  if (key === undefined) return digest(current) === correction.found ? correction.value : current;
  if (!isRecord(current)) return current;
  const { [key]: member, ...rest } = current;
  const value = corrected(member, correction, depth + 1);
  return value === undefined ? rest : { ...rest, [key]: value };
}

function readCorrections(text: string | undefined): Correction[] {
  try {
    const all: Correction[] = JSON.parse(text ?? "[]");
    return all.filter(({ path }) => Array.isArray(path) && path.length > 0);
  } catch {
    return [];
  }
}

export function convertLosslessly(object: AnyObject, from: Version, to: Version): AnyObject {
  if (!isRecord(object.spec)) return object;
  const { [to.annotation]: noted, [from.annotation]: _, ...annotations } = object.metadata.annotations ?? {};
  const plain = from.convert(object.spec);
  const meaning = to.convert(plain);
  const notes = readCorrections(noted);
  const apply = (spec: JsonObject, note: Correction): JsonObject => corrected(spec, note) as JsonObject;
  const isFaithful = (spec: JsonObject): boolean => sameJson(to.convert(spec), meaning);
  // Notes may depend on each other, so they are first tried together. One that would undo an edit is dropped.
  const whole = notes.reduce(apply, plain);
  const spec = isFaithful(whole)
    ? whole
    : notes.reduce((good, note) => (isFaithful(apply(good, note)) ? apply(good, note) : good), plain);
  const needed = corrections(object.spec, to.convert(spec));
  const fits = (list: Correction[]): boolean =>
    Buffer.byteLength(JSON.stringify([annotations, from.annotation, list])) < ANNOTATION_BYTES;
  // Only the config's text can be that large, and without it only its comments and layout are lost.
  const kept = fits(needed) ? needed : needed.filter(({ path }) => path[0] !== "config");
  if (kept.length > 0) annotations[from.annotation] = JSON.stringify(kept);
  const metadata = { ...object.metadata, annotations: Object.keys(annotations).length > 0 ? annotations : undefined };
  return { ...object, metadata, spec };
}

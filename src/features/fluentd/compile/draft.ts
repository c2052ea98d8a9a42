// From the objects that hold a namespace's text to one tree, and from a place in that tree back to an object's line.
import type { FluentdConfigObject } from "../api/names.ts";
import { ConfigError } from "../syntax/errors.ts";
import { parseConfig } from "../syntax/parse.ts";
import { printSections } from "../syntax/print.ts";
import { descendants, type Section } from "../syntax/tree.ts";
import { type Rendered, renderTemplate, SECRET_MARKER, type SecretReference } from "./template.ts";

export const LONGEST_CONFIG = 1 << 20;
const MOST_SECRET_USES = 200;
const LONGEST_SECRET = 1 << 14;

export interface Document {
  readonly kind: "ConfigMap" | "FluentdConfig" | "File";
  readonly name: string;
  readonly text: string;
}

export interface Place {
  readonly document: Document;
  readonly line: number;
  readonly column: number;
}

/** A {@link ConfigError} as its author should see it. */
export interface Complaint {
  readonly message: string;
  readonly place?: Place;
}

/** Values in base64, by {@link secretKey}. */
export type SecretValues = Readonly<Record<string, string>>;

export function documentOf({ metadata, spec }: FluentdConfigObject): Document {
  return { kind: "FluentdConfig", name: metadata.name, text: spec?.fluentconf ?? "" };
}

export function secretKey({ name, key }: SecretReference): string {
  return `${name}/${key}`;
}

export function formatComplaint({ message, place }: Complaint): string {
  if (!place) return message;
  return `${place.document.kind} ${place.document.name}, line ${place.line}, column ${place.column}: ${message}`;
}

function secretText(reference: SecretReference, secrets: SecretValues): string {
  const stored = secrets[secretKey(reference)] ?? "";
  if (!reference.decoded) return stored;
  const text = Buffer.from(stored, "base64").toString();
  return reference.trimmed ? text.trim() : text.replace(/\r?\n$/, "");
}

/** The text of one namespace, whose documents are joined in order. Call `parse` first. */
export class Draft {
  readonly #namespace: string;
  readonly #documents: readonly Document[];
  #rendered: Rendered | undefined;

  constructor(namespace: string, documents: readonly Document[]) {
    this.#namespace = namespace;
    this.#documents = documents;
  }

  get references(): Rendered["references"] {
    return this.#rendered?.references ?? [];
  }

  /** @throws ConfigError */
  parse(): Section {
    const text = this.#documents.map((document) => document.text).join("\n");
    if (text.length > LONGEST_CONFIG) {
      throw new ConfigError(undefined, `the config is longer than ${LONGEST_CONFIG} characters`, "Shorten it.");
    }
    const templated = this.#documents.some(({ kind }) => kind !== "File");
    this.#rendered = templated ? renderTemplate(text, this.#namespace, LONGEST_CONFIG) : undefined;
    const excess = this.references[MOST_SECRET_USES];
    if (excess) throw new ConfigError(excess.at, `Secrets are used over ${MOST_SECRET_USES} times`, "Use fewer.");
    const root = parseConfig(this.#rendered?.text ?? text);
    this.#dropCopies(root);
    return root;
  }

  /** Puts in the values of Secrets, as text whatever they hold. @throws ConfigError */
  fill(root: Section, secrets: SecretValues): void {
    if (this.references.length === 0) return;
    const texts = this.references.map((reference) => secretText(reference, secrets));
    const long = this.references[texts.findIndex((text) => text.length > LONGEST_SECRET)];
    if (long) throw new ConfigError(long.at, `the value is longer than ${LONGEST_SECRET} characters`, "Shorten it.");
    const marked = ({ text }: { text: string }): boolean => text.includes("\uE000");
    const misplaced = (at: number): ConfigError =>
      new ConfigError(at, "a Secret cannot be used here", "Use it in a parameter's value that has no #{...}.");
    for (const owner of [root, ...descendants(root)]) {
      if (marked(owner.arg)) throw misplaced(owner.at);
      for (const [name, { key, value, at }] of owner.parameters) {
        if (marked(key) || (marked(value) && value.form === "ruby")) throw misplaced(at);
        const encode = (text: string): string => (value.form === "json" ? JSON.stringify(text).slice(1, -1) : text);
        const text = value.text.replace(SECRET_MARKER, (_, index) => encode(texts[Number(index)] ?? ""));
        if (text !== value.text) owner.parameters.set(name, { key, value: { ...value, text, secret: true }, at });
      }
    }
  }

  /** Any message might quote any value, so that of a config with Secrets loses every word that could be part of one. */
  complaint({ message, at }: Pick<ConfigError, "message" | "at">, secrets: SecretValues): Complaint {
    const wordsOf = (text: string): string[] => text.match(/[\p{L}\p{N}]+/gu) ?? [];
    const hidden = this.references.flatMap((reference) => wordsOf(secretText(reference, secrets)));
    const known = new Set(hidden);
    const long = hidden.filter((word) => word.length >= 6);
    const leaks = (word: string): boolean =>
      known.has(word) || (word.length >= 6 && long.some((part) => word.includes(part) || part.includes(word)));
    return {
      message: message.replace(/[\p{L}\p{N}]+/gu, (word) => (leaks(word) ? "***" : word)),
      place: at === undefined ? undefined : this.#place(at),
    };
  }

  #locate(at: number): [Document | undefined, offset: number] {
    let offset = this.#rendered?.origin(at) ?? at;
    for (const document of this.#documents) {
      if (offset <= document.text.length) return [document, offset];
      offset -= document.text.length + 1;
    }
    return [undefined, 0];
  }

  #place(at: number): Place | undefined {
    const [document, offset] = this.#locate(at);
    const lines = document?.text.slice(0, offset).split("\n") ?? [];
    return document && { document, line: lines.length, column: (lines.at(-1)?.length ?? 0) + 1 };
  }

  /** While a team moves, a section may stand in a ConfigMap and in a FluentdConfig. It counts once, in its old place. */
  #dropCopies(root: Section): void {
    if (new Set(this.#documents.map(({ kind }) => kind)).size < 2) return;
    const old = new Set<string>();
    root.children = root.children.filter((child) => {
      const text = printSections([child]).replace(SECRET_MARKER, (marker, index) => {
        const reference = this.references[Number(index)];
        return reference ? secretKey(reference) : marker;
      });
      if (this.#locate(child.at)[0]?.kind !== "ConfigMap") return !old.has(text);
      old.add(text);
      return true;
    });
  }
}

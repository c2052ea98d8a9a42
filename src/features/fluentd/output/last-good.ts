import { isRecord } from "../../../kube/json.ts";
import type { Logger } from "../../../runtime/log.ts";
import type { Document, SecretValues } from "../compile/draft.ts";
import { Folder } from "./folder.ts";

/** What a namespace's config is compiled from. */
export interface Input {
  /** The Namespace's, so that a new one of the same name inherits nothing. */
  readonly uid: string;
  readonly documents: readonly Document[];
  readonly secrets: SecretValues;
}

const FILE = /^last-good-(.+)\.json$/;
const fileOf = (namespace: string): string => `last-good-${namespace}.json`;

function isInput(value: unknown): value is Input {
  if (!isRecord(value) || !isRecord(value.secrets) || !Array.isArray(value.documents)) return false;
  return value.documents.every((document) => isRecord(document) && typeof document.text === "string");
}

/** The input of each namespace's last good config. It is compiled anew, so a stricter policy applies to it too. */
export class LastGood {
  readonly #folder: Folder;
  readonly #log: Logger;

  constructor(path: string, log: Logger) {
    this.#folder = new Folder(path, FILE, 0o600);
    this.#log = log;
  }

  namespaces(): string[] {
    return this.#folder.names().map((name) => name.replace(FILE, "$1"));
  }

  get(namespace: string): Input | undefined {
    const text = this.#folder.get(fileOf(namespace));
    if (text === undefined) return undefined;
    try {
      const stored: unknown = JSON.parse(text);
      if (isInput(stored)) return stored;
    } catch {
      // Reported below, without the parser's message, which would quote the file.
    }
    this.#log.warn({ namespace }, "The stored copy of the last good config is damaged, and is not used.");
    return undefined;
  }

  set(namespace: string, input: Input | undefined): void {
    this.#folder.set(fileOf(namespace), input && JSON.stringify(input));
  }
}

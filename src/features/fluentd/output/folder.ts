import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** The files of a folder that have certain names. Each is replaced atomically, and only if its text differs. */
export class Folder {
  readonly #path: string;
  readonly #mode: number;
  readonly #texts = new Map<string, string>();

  /** Files whose names do not match `ours` are never touched. */
  constructor(path: string, ours: RegExp, mode = 0o644) {
    this.#path = path;
    this.#mode = mode;
    mkdirSync(path, { recursive: true });
    for (const name of readdirSync(path)) {
      if (ours.test(name)) this.#texts.set(name, readFileSync(join(path, name), "utf8"));
    }
  }

  names(): string[] {
    return [...this.#texts.keys()];
  }

  get(name: string): string | undefined {
    return this.#texts.get(name);
  }

  /** Undefined removes the file. */
  set(name: string, text: string | undefined): void {
    if (this.#texts.get(name) === text) return;
    if (text === undefined) {
      rmSync(join(this.#path, name), { force: true });
      this.#texts.delete(name);
      return;
    }
    const temporary = join(this.#path, `.${name}.new`);
    writeFileSync(temporary, text, { mode: this.#mode });
    renameSync(temporary, join(this.#path, name));
    this.#texts.set(name, text);
  }

  /** Writes the files in order, and then removes all others. */
  replace(files: ReadonlyMap<string, string>): void {
    for (const [name, text] of files) this.set(name, text);
    for (const name of this.#texts.keys()) if (!files.has(name)) this.set(name, undefined);
  }
}

import { ConfigError } from "./errors.ts";

const BLANKS = /[ \t]*/y;
const WHITESPACE = /[ \t\r\n]*/y;
const COMMENT = /#[^\r\n]*/y;

/** A position in a text. Every pattern given to it must be sticky. */
export class Scanner {
  readonly text: string;
  at = 0;

  constructor(text: string) {
    this.text = text;
  }

  /** The empty string at the end. */
  peek(ahead = 0): string {
    return this.text.charAt(this.at + ahead);
  }

  accept(token: string): boolean {
    if (!this.text.startsWith(token, this.at)) return false;
    this.at += token.length;
    return true;
  }

  /** What the pattern matches here, which is then passed; the empty string if it does not match. */
  take(pattern: RegExp): string {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text)?.[0] ?? "";
    this.at += found.length;
    return found;
  }

  whitespace(): string {
    return this.take(WHITESPACE);
  }

  /** Passes whitespace and comments. */
  spacing(): void {
    do this.whitespace();
    while (this.take(COMMENT));
  }

  /** @throws unless only blanks and a comment are left on the line. */
  endOfLine(after: string): void {
    this.take(BLANKS);
    this.take(COMMENT);
    if (!"\r\n".includes(this.peek())) this.fail(`there is more text after ${after}`, "Move it to a line of its own.");
  }

  fail(problem: string, remedy: string, at = this.at): never {
    throw new ConfigError(at, problem, remedy);
  }
}

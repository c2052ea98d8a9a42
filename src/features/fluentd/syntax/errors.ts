const LONGEST_EXCERPT = 80;

/** Something that the author of a config can put right. */
export class ConfigError extends Error {
  /** An offset into the text that was parsed; undefined if no one place is at fault. */
  readonly at: number | undefined;

  constructor(at: number | undefined, problem: string, remedy: string) {
    super(`${problem}. ${remedy}`);
    this.at = at;
  }
}

/** A piece of a config, short enough for a message. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > LONGEST_EXCERPT ? `${text.slice(0, LONGEST_EXCERPT)}...` : text);
}

import { sortedEntries } from "../../../kube/json.ts";
import type { Logger } from "../../../runtime/log.ts";
import type { ServiceProblem } from "../api/service.ts";

/** What is wrong at the moment. Each fault is logged once when it appears, and served until it is gone. */
export class ProblemList {
  readonly #log: Logger;
  readonly #messages = new Map<string, readonly string[]>();

  constructor(log: Logger) {
    this.#log = log;
  }

  /** Replaces all that was said of the subject. */
  set(subject: string, messages: readonly string[]): void {
    const before = this.#messages.get(subject) ?? [];
    const unique = [...new Set(messages)];
    for (const message of unique) if (!before.includes(message)) this.#log.warn({ subject }, message);
    if (unique.length > 0) this.#messages.set(subject, unique);
    else if (this.#messages.delete(subject)) this.#log.info({ subject }, "No longer a problem.");
  }

  all(): ServiceProblem[] {
    return sortedEntries(Object.fromEntries(this.#messages)).flatMap(([subject, messages]) =>
      messages.map((message) => ({ subject, message })),
    );
  }
}

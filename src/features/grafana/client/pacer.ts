const WIDTH = 32;
const PATIENCE_MS = 250;

/**
 * Limits how many instances are being approached at once, so that a start with thousands of them does not open
 * thousands of connections. A slow instance gives up its place after a moment, and never takes more than one.
 */
export class Pacer {
  readonly #busy = new Map<string, number>();
  readonly #waiting = new Set<() => void>();
  #free = WIDTH;

  async run<T>(instance: string, work: () => Promise<T>): Promise<T> {
    const others = this.#busy.get(instance) ?? 0;
    this.#busy.set(instance, others + 1);
    const leave = others === 0 ? await this.#enter() : undefined;
    try {
      return await work();
    } finally {
      leave?.();
      const left = (this.#busy.get(instance) ?? 1) - 1;
      if (left === 0) this.#busy.delete(instance);
      else this.#busy.set(instance, left);
    }
  }

  /** Resolves to the function that gives the place up. */
  async #enter(): Promise<() => void> {
    if (this.#free > 0) this.#free -= 1;
    else await new Promise<void>((admit) => this.#waiting.add(admit));
    let inside = true;
    const leave = (): void => {
      if (!inside) return;
      inside = false;
      clearTimeout(timer);
      const [next] = this.#waiting;
      if (next && this.#waiting.delete(next)) next();
      else this.#free += 1;
    };
    const timer = setTimeout(leave, PATIENCE_MS);
    return leave;
  }
}

import { getOrCreate } from "../../kube/json.ts";
import { Line, type Priority } from "./queue.ts";

interface Lane {
  running: number;
  readonly waiting: Line<() => void>;
}

/** Named limits on concurrency. Work in one lane never waits for work in another. */
export class Lanes {
  readonly #width: number;
  readonly #lanes = new Map<string, Lane>();

  constructor(width: number) {
    this.#width = width;
  }

  async run<T>(name: string, priority: Priority, work: () => Promise<T>): Promise<T> {
    const lane = getOrCreate(this.#lanes, name, () => ({ running: 0, waiting: new Line<() => void>() }));
    if (lane.running < this.#width) lane.running += 1;
    else await new Promise<void>((start) => lane.waiting.add(start, priority));
    try {
      return await work();
    } finally {
      const [next] = lane.waiting.take() ?? [];
      if (next) next();
      else if (--lane.running === 0) this.#lanes.delete(name);
    }
  }
}

import { getOrCreate } from "../../kube/json.ts";
import { Line, type Turn } from "./queue.ts";

interface Lane {
  running: number;
  readonly waiting: Line<() => void>;
}

/**
 * Named limits on concurrency. Work that is slow, or has to wait for its lane, gives up its worker, so that it delays
 * no other lane. Quick work keeps it, or a start would have every resource's pass in memory at once.
 */
export class Lanes {
  readonly #width: number;
  readonly #lanes = new Map<string, Lane>();

  constructor(width: number) {
    this.#width = width;
  }

  async run<T>(name: string, turn: Turn, work: () => Promise<T>): Promise<T> {
    const lane = getOrCreate(this.#lanes, name, () => ({ running: 0, waiting: new Line<() => void>() }));
    if (lane.running < this.#width) lane.running += 1;
    else {
      turn.yieldWorker();
      await new Promise<void>((start) => lane.waiting.add(start, turn.priority));
    }
    turn.yieldWorkerIfSlow();
    try {
      return await work();
    } finally {
      const [next] = lane.waiting.take() ?? [];
      if (next) next();
      else if (--lane.running === 0) this.#lanes.delete(name);
    }
  }
}

import type fc from "fast-check";

/** Property tests run the same cases every time. */
export function seeded<T>(numRuns = 200): fc.Parameters<T> {
  return { seed: 20_260_101, numRuns };
}

/** A repeatable stream of whole numbers below a bound. */
export function randomBelow(seed: number): (bound: number) => number {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { range } from "../../../../../test/support/objects.ts";
import { targetsOf } from "../discovery/listed.ts";
import { hash32 } from "../hashing.ts";
import { Allocation } from "./allocation.ts";

const JOBS = ["a", "b", "c"];
const RUNS = { seed: 4, numRuns: 200 };

const collectors = (ids) => ids.map((id) => ({ name: `collector-${id}`, node: `node-${id}` }));

function entry(id, node = id % 4 === 0 ? undefined : `node-${id % 7}`) {
  const [target] = targetsOf([{ targets: [`host-${id}:80`], labels: { __meta_kubernetes_pod_node_name: node } }]);
  return { job: JOBS[id % JOBS.length], placement: hash32(target.address), target, owner: undefined };
}

function allocate(strategy, ids, entries, policy = {}) {
  const allocation = new Allocation({
    allocation_strategy: strategy,
    allocation_fallback_strategy: "consistent-hashing",
    handover_overlap: 0,
    ...policy,
  });
  allocation.setCollectors(collectors(ids));
  for (const item of entries) allocation.add(item);
  return allocation;
}

/** `address collector` for all that is served, read from the encoded answers. */
function served(allocation) {
  const lines = allocation.seats.flatMap((seat) =>
    JOBS.flatMap((job) => JSON.parse(seat.body(job)).map(({ targets }) => `${targets} ${seat.name}`)),
  );
  return lines.sort();
}

const owners = (entries) => entries.map(({ owner }) => owner?.name);
const loads = (allocation) => allocation.seats.map((seat) => seat.load);

const collectorIds = fc.uniqueArray(fc.nat(6), { maxLength: 6 });
const history = fc.array(fc.oneof({ arbitrary: fc.nat(40), weight: 5 }, { arbitrary: collectorIds, weight: 1 }), {
  maxLength: 80,
  size: "max",
});

/** A number adds or removes that target, and a list sets the collectors. */
function replay(strategy, steps, check = () => {}) {
  const allocation = allocate(strategy, [], []);
  const entries = new Map();
  let ids = [];
  for (const step of steps) {
    if (Array.isArray(step)) {
      ids = step;
      allocation.setCollectors(collectors(ids));
    } else if (entries.has(step)) {
      allocation.remove(entries.get(step));
      entries.delete(step);
    } else allocation.add(entries.set(step, entry(step)).get(step));
    check(allocation, entries, ids);
  }
  return { allocation, entries, ids };
}

test.each(["consistent-hashing", "least-weighted", "per-node"])(
  "%s serves each target exactly once, after any history",
  (strategy) => {
    fc.assert(
      fc.property(history, (steps) => {
        replay(strategy, steps, (allocation, entries, ids) => {
          const placeable = (id) => (strategy === "per-node" && id % 4 !== 0 ? ids.includes(id % 7) : ids.length > 0);
          const expected = [...entries.keys()].filter(placeable).map((id) => `host-${id}:80`);
          expect(served(allocation).map((line) => line.split(" ")[0])).toEqual(expected.sort());
          expect(allocation.unassigned.size).toBe(entries.size - expected.length);
        });
      }),
      { ...RUNS, numRuns: 50 },
    );
  },
);

test.each(["consistent-hashing", "per-node"])("%s replicas agree, whatever each has been through", (strategy) => {
  fc.assert(
    fc.property(history, (steps) => {
      const { allocation, entries, ids } = replay(strategy, steps);
      const fresh = [...entries.keys()].reverse().map((id) => entry(id));
      expect(served(allocation)).toEqual(served(allocate(strategy, ids.toReversed(), fresh)));
    }),
    RUNS,
  );
});

describe("consistent-hashing", () => {
  test("moves a target only from a collector that left, or to one that came", () => {
    fc.assert(
      fc.property(collectorIds, collectorIds, (before, after) => {
        const entries = range(100).map((id) => entry(id));
        const allocation = allocate("consistent-hashing", before, entries);
        const former = owners(entries);
        allocation.setCollectors(collectors(after));
        const stayed = collectors(before.filter((id) => after.includes(id))).map(({ name }) => name);
        const needless = owners(entries).filter(
          (now, i) => now !== former[i] && stayed.includes(now) && stayed.includes(former[i]),
        );
        expect(needless).toEqual([]);
      }),
      RUNS,
    );
  });

  test("spreads targets evenly", () => {
    const allocation = allocate(
      "consistent-hashing",
      range(50),
      range(20_000).map((id) => entry(id)),
    );
    expect(Math.max(...loads(allocation)) / 400).toBeLessThan(1.2);
  });
});

describe("least-weighted", () => {
  test("levels the load onto new collectors with the fewest moves", () => {
    const count = fc.integer({ min: 1, max: 6 });
    fc.assert(
      fc.property(count, count, fc.nat(150), (old, added, targets) => {
        const entries = range(targets).map((id) => entry(id));
        const allocation = allocate("least-weighted", range(old), entries);
        const [former, formerLoads] = [owners(entries), loads(allocation).sort((a, b) => b - a)];
        allocation.setCollectors(collectors(range(old + added)));
        // At best, the fullest collectors are the ones that keep one more than the rest.
        const fair = (i) => Math.floor(targets / (old + added)) + Number(i < targets % (old + added));
        const fewest = formerLoads.reduce((sum, load, i) => sum + Math.max(0, load - fair(i)), 0);
        expect(Math.max(...loads(allocation)) - Math.min(...loads(allocation))).toBeLessThanOrEqual(1);
        expect(owners(entries).filter((now, i) => now !== former[i])).toHaveLength(fewest);
      }),
      RUNS,
    );
  });

  test("gives a new collector some of every job", () => {
    const allocation = allocate(
      "least-weighted",
      [0],
      range(60).map((id) => entry(id)),
    );
    allocation.setCollectors(collectors([0, 1]));
    expect(JOBS.map((job) => allocation.seat("collector-1").entriesOf(job).size)).toEqual([10, 10, 10]);
  });
});

describe("per-node", () => {
  test("follows a target to another node", () => {
    const moving = entry(1, "node-1");
    const allocation = allocate("per-node", [1, 2], [moving]);
    expect(served(allocation)).toEqual(["host-1:80 collector-1"]);
    moving.target = entry(1, "node-2").target;
    allocation.update(moving);
    expect(served(allocation)).toEqual(["host-1:80 collector-2"]);
  });

  test("says why a target has no collector", () => {
    const allocation = allocate("per-node", [1], [entry(0), entry(2)], { allocation_fallback_strategy: "" });
    expect([...allocation.unassigned].map((item) => allocation.whyUnassigned(item))).toEqual([
      "It runs on no node, and allocation_fallback_strategy is off.",
      "No collector runs on its node, node-2.",
    ]);
  });
});

test("an answer is encoded once, and again only when its own targets change", () => {
  const allocation = allocate("per-node", [1, 2], [entry(3, "node-1"), entry(6, "node-2")]);
  const bodies = () => allocation.seats.map((seat) => seat.body("a"));
  const before = bodies();
  allocation.add(entry(9, "node-2"));
  expect(bodies().map((body, i) => body === before[i])).toEqual([true, false]);
});

describe("with an overlap", () => {
  afterEach(() => vi.useRealTimers());

  test("a target that moves is served to both collectors for that long, unless it goes away", () => {
    vi.useFakeTimers();
    const entries = [0, 3, 6, 9].map((id) => entry(id));
    const allocation = allocate("least-weighted", [0], entries, { handover_overlap: 30_000 });
    allocation.setCollectors(collectors([0, 1]));
    expect(served(allocation)).toHaveLength(6);
    allocation.remove(entries.find(({ owner }) => owner.name === "collector-1"));
    vi.advanceTimersByTime(29_999);
    expect(served(allocation)).toHaveLength(4);
    vi.advanceTimersByTime(1);
    expect(served(allocation)).toHaveLength(3);
  });
});

import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { Derived } from "./derived.ts";
import { NotLoaded, whenLoaded } from "./loading.ts";
import { Reader, Topic } from "./topics.ts";

function setUp(compute) {
  const input = { value: 1, released: vi.fn() };
  const topic = new Topic(input.released);
  const computed = vi.fn((reader) => {
    reader.record(topic);
    return compute(input.value);
  });
  const set = async (value) => {
    input.value = value;
    topic.notify();
    await nextTurn();
    await nextTurn();
  };
  return { input, set, computed, derived: new Derived(computed, () => {}), reader: new Reader(vi.fn()) };
}

test("readers share one computation, and are woken only when its result changes", async () => {
  const { set, computed, derived, reader } = setUp((value) => ({ odd: value % 2 }));
  expect([derived.read(reader), derived.read(new Reader(() => {}))]).toEqual([{ odd: 1 }, { odd: 1 }]);
  await set(3);
  expect([computed.mock.calls.length, reader.wake.mock.calls.length]).toEqual([2, 0]);
  await set(4);
  expect(reader.wake).toHaveBeenCalledOnce();
});

test("a reader that met a failure is woken when the input changes", async () => {
  const { set, derived, reader } = setUp((value) => {
    if (value === 1) throw new Error("one");
    return value;
  });
  expect(() => derived.read(reader)).toThrow("one");
  await set(2);
  expect(reader.wake).toHaveBeenCalled();
  expect(derived.read(reader)).toBe(2);
});

test("inputs stay held across a load and a reader's restart, and go with the last reader", async () => {
  let loaded = false;
  const { input, derived, reader } = setUp((value) => {
    if (loaded) return value;
    throw new NotLoaded(nextTurn().then(() => (loaded = true)));
  });
  await whenLoaded(() => derived.read(reader));
  const release = reader.restart();
  derived.read(reader);
  release();
  expect(input.released).not.toHaveBeenCalled();
  reader.close();
  expect(input.released).toHaveBeenCalledOnce();
});

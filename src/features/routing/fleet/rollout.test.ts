import fc from "fast-check";
import { expect, test } from "vitest";
import { BLANK_LEDGER, changedMembers, ledgerSecret, readLedger } from "./ledger.ts";
import { nextStep } from "./rollout.ts";

const TIMING = { debounceMs: 3, minIntervalMs: 30 };
const release = (revision, members = {}) => ({ revision, members, pipelines: {}, configs: [`config-${revision}`] });
const running = (phase, members) => ({ ...release("a", members), phase, startedAt: 100 });

test("changes gather from the first of them, however many follow", () => {
  const first = nextStep(running("complete"), "complete", release("b"), 200, TIMING);
  expect(first).toMatchObject({ held: true, recheckInMs: 3 });
  const second = nextStep(first.ledger, "complete", release("c"), 202, TIMING);
  expect(second).toMatchObject({ held: true, recheckInMs: 1 });
  expect(nextStep(second.ledger, "complete", release("d"), 203, TIMING)).toMatchObject({
    held: false,
    ledger: { revision: "d", phase: "rolling" },
  });
});

test("a change that is undone in time rolls nothing", () => {
  const { ledger } = nextStep(running("complete"), "complete", release("b"), 200, TIMING);
  expect(nextStep(ledger, "complete", release("a"), 201, TIMING)).toEqual({ held: false, ledger: running("complete") });
});

test("stalled rollouts give way, and are blamed on everything since the last complete one", () => {
  let ledger = running("complete", { same: "1", edited: "1", removed: "1" });
  const attempts = [release("b", { same: "1", edited: "2" }), release("c", { same: "1", edited: "2", added: "1" })];
  for (const [i, wanted] of attempts.entries()) {
    for (const now of [200, 210])
      ({ ledger } = nextStep(ledger, ledger.revision === "a" ? "complete" : "stalled", wanted, now + 100 * i, TIMING));
  }
  expect([ledger.revision, ledger.previous.configs]).toEqual(["c", ["config-a"]]);
  expect(changedMembers(ledger)).toEqual(["added", "edited", "removed"]);
});

test("whatever happens, rollouts never overlap, keep their interval, and end at what is wanted", () => {
  const events = fc.array(
    fc.tuple(fc.nat(40), fc.constantFrom("a", "b", "c"), fc.constantFrom("rolling", "stalled", "complete")),
  );
  const check = (history) => {
    let [ledger, now] = [BLANK_LEDGER, 1000];
    for (const [elapsed, revision, phase] of [...history, [0, "z", "complete"], [30, "z", "complete"]]) {
      now += elapsed;
      const step = nextStep(ledger, phase, release(revision), now, TIMING);
      if (step.ledger.revision !== ledger.revision) {
        expect(ledger.phase === "complete" || phase !== "rolling").toBe(true);
        expect(now - ledger.startedAt).toBeGreaterThanOrEqual(TIMING.minIntervalMs);
      }
      expect(step.held).toBe(step.ledger.revision !== revision);
      ledger = readLedger(ledgerSecret("telemetry", step.ledger));
    }
    expect(ledger.revision).toBe("z");
  };
  fc.assert(fc.property(events, check), { seed: 5 });
});

import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { nextStep, recordVolumes, type Situation, type Step, span } from "./membership.ts";

const member = (ordinal: number, more = {}) => ({ id: `m${ordinal}`, ordinal, learner: false, started: true, ...more });
const pod = (ordinal: number, more = {}) => ({
  ordinal,
  healthy: true,
  stopping: false,
  crashed: false,
  outdated: false,
  ...more,
});
const claim = (ordinal: number, more = {}) => ({ ordinal, uid: `c${ordinal}`, stopping: false, ...more });

function cluster(size: number, wanted: number, more: Partial<Situation> = {}): Situation {
  const ordinals = Array.from({ length: size }, (_, i) => i);
  return {
    wanted,
    size,
    roster: { leaderId: "m0", members: ordinals.map((i) => member(i)) },
    pods: ordinals.map((i) => pod(i)),
    claims: ordinals.map((i) => claim(i)),
    volumes: Object.fromEntries(ordinals.map((i) => [`m${i}`, `c${i}`])),
    ...more,
  };
}

const led = (leaderId: string, ...members) => ({ roster: { leaderId, members } });
const waits = (why: string) => ({ type: "wait", why: expect.stringContaining(why) });

describe("the next step", () => {
  it.each([
    ["is none when the cluster is as wanted", cluster(3, 3), undefined],
    ["adds one learner", cluster(1, 5), { type: "add", ordinal: 1 }],
    [
      "waits for a learner to start",
      cluster(2, 3, led("m0", member(0), member(1, { learner: true, started: false }))),
      waits("member 1 to start"),
    ],
    [
      "promotes a learner before adding another",
      cluster(2, 3, led("m0", member(0), member(1, { learner: true }))),
      { type: "promote", ordinal: 1, id: "m1" },
    ],
    [
      "removes a learner that is no longer wanted",
      cluster(2, 1, led("m0", member(0), member(1, { learner: true }))),
      { type: "remove", ordinal: 1, id: "m1" },
    ],
    ["does not grow while a member is down", cluster(3, 5, { pods: [pod(0), pod(2)] }), waits("member 1")],
    ["removes the last member first", cluster(5, 1), { type: "remove", ordinal: 4, id: "m4" }],
    [
      "moves leadership off the member that leaves",
      cluster(3, 1, led("m2", member(0), member(1), member(2))),
      { type: "lead", ordinal: 0, id: "m0" },
    ],
    ["does not shrink while a member that stays is down", cluster(3, 1, { pods: [pod(0), pod(2)] }), waits("member 1")],
    [
      "removes a leaving member that is down",
      cluster(3, 1, { pods: [pod(0), pod(1)] }),
      { type: "remove", ordinal: 2, id: "m2" },
    ],
    [
      "clears an old volume before using its place",
      cluster(1, 3, { claims: [claim(0), claim(1)] }),
      { type: "discard", ordinal: 1 },
    ],
    [
      "waits for that volume to go",
      cluster(1, 3, { claims: [claim(0), claim(1, { stopping: true })] }),
      waits("volume"),
    ],
    [
      "deletes no volume without a leader's word",
      cluster(1, 1, { roster: undefined, claims: [claim(0), claim(1)] }),
      undefined,
    ],
    [
      "keeps a restored volume, which a former member had",
      cluster(1, 1, led("new", member(0, { id: "new" }))),
      undefined,
    ],
    ["does not resize without a leader", cluster(3, 1, { roster: undefined }), waits("leader")],
    [
      "removes a member whose volume was replaced",
      cluster(3, 3, {
        pods: [pod(0), pod(1, { healthy: false, crashed: true }), pod(2)],
        claims: [claim(0), claim(1, { uid: "fresh" }), claim(2)],
      }),
      { type: "remove", ordinal: 1, id: "m1" },
    ],
    [
      "leaves a crashing member that still has its volume",
      cluster(3, 3, { pods: [pod(0), pod(1, { healthy: false, crashed: true }), pod(2)] }),
      undefined,
    ],
    [
      "restarts outdated members from the last",
      cluster(3, 3, { pods: [0, 1, 2].map((i) => pod(i, { outdated: true })) }),
      { type: "restart", ordinal: 2 },
    ],
    [
      "restarts none while another is away",
      cluster(3, 3, { pods: [pod(0, { outdated: true }), pod(1, { outdated: true })] }),
      waits("member 2"),
    ],
    [
      "restarts an outdated member that is down anyway",
      cluster(3, 3, { pods: [pod(0, { outdated: true, healthy: false }), pod(1), pod(2, { outdated: true })] }),
      { type: "restart", ordinal: 0 },
    ],
  ])("%s", (_, situation, step) => {
    expect(nextStep(situation)).toEqual(step);
  });
});

/** etcd and Kubernetes as far as the decision depends on them. It asserts what must never happen. */
class Model {
  serial = 0;
  wanted = 1;
  leaderId = "first";
  members = [{ id: "first", ordinal: 0, learner: false, started: true }];
  /** `holds` is the member whose data is on the volume. */
  claims = new Map([[0, { uid: "first", holds: "first" as string | undefined }]]);
  pods = new Map([[0, pod(0)]]);
  volumes = {};

  voters() {
    return this.members.filter(({ learner }) => !learner);
  }

  up(voters = this.voters()) {
    return voters.filter(({ ordinal }) => this.pods.get(ordinal)?.healthy).length;
  }

  hasQuorum() {
    return this.up() > this.voters().length / 2;
  }

  /** The StatefulSet and the kubelet catch up. */
  settle() {
    const size = span(this.members);
    for (const ordinal of this.pods.keys()) if (ordinal >= size) this.pods.delete(ordinal);
    for (let ordinal = 0; ordinal < size; ordinal += 1) {
      if (!this.claims.has(ordinal)) this.claims.set(ordinal, { uid: `c${++this.serial}`, holds: undefined });
      const [volume, own] = [this.claims.get(ordinal), this.members.find((m) => m.ordinal === ordinal)];
      if (own && !own.started && !volume.holds) [volume.holds, own.started] = [own.id, true];
      if (own && !volume.holds) volume.holds = "a stump of its old identity";
      const healthy = own !== undefined && volume.holds === own.id;
      this.pods.set(
        ordinal,
        pod(ordinal, { healthy, crashed: !healthy, outdated: this.pods.get(ordinal)?.outdated ?? false }),
      );
    }
  }

  /** Takes a follower down, if the quorum survives that. */
  fail(ordinal: number, withVolume: boolean) {
    const own = this.voters().find((m) => m.ordinal === ordinal);
    if (!own || own.id === this.leaderId || this.up() - 1 <= this.voters().length / 2) return;
    if (withVolume && !this.volumes[own.id]) return;
    this.pods.delete(ordinal);
    if (withVolume) this.claims.delete(ordinal);
  }

  pass(): Step | undefined {
    const situation = {
      wanted: this.wanted,
      size: span(this.members),
      roster: { leaderId: this.leaderId, members: this.members },
      pods: [...this.pods.values()],
      claims: [...this.claims].map(([ordinal, { uid }]) => claim(ordinal, { uid })),
      volumes: this.volumes,
    };
    this.volumes = recordVolumes(situation);
    const step = nextStep(situation);
    if (step && step.type !== "wait") this.take(step);
    return step;
  }

  take({ type, ordinal }) {
    const own = this.members.find((m) => m.ordinal === ordinal);
    if (type === "add") {
      expect(own ?? this.members.find(({ learner }) => learner)).toBeUndefined();
      this.members.push({ id: `m${++this.serial}`, ordinal, learner: true, started: false });
    }
    if (type === "promote" && this.pods.get(ordinal)?.healthy) own.learner = false;
    if (type === "lead") this.leaderId = own.id;
    if (type === "remove") {
      expect(own.id).not.toBe(this.leaderId);
      this.members = this.members.filter((m) => m !== own);
      if (this.pods.has(ordinal)) this.pods.get(ordinal).healthy = false;
    }
    if (type === "discard") {
      expect(own).toBeUndefined();
      this.claims.delete(ordinal);
    }
    if (type === "discard" || type === "restart") this.pods.delete(ordinal);
    // Restarting a lone member is the one outage that cannot be avoided.
    if (type === "restart" && this.voters().length === 1) this.settle();
    expect(this.hasQuorum()).toBe(true);
  }
}

it("never loses the quorum, and ends as wanted, whatever happens in between", () => {
  const ordinal = fc.integer({ min: 0, max: 4 });
  const event = fc.oneof(
    { weight: 8, arbitrary: fc.constant((model) => model.pass()) },
    { weight: 6, arbitrary: fc.constant((model) => model.settle()) },
    fc.constantFrom(1, 3, 5).map((wanted) => (model) => Object.assign(model, { wanted })),
    fc.tuple(ordinal, fc.boolean()).map(
      ([i, withVolume]) =>
        (model) =>
          model.fail(i, withVolume),
    ),
    ordinal.map((i) => (model) => {
      model.leaderId = model.voters().find((m) => m.ordinal === i && model.pods.get(i)?.healthy)?.id ?? model.leaderId;
    }),
    fc.constant((model) => {
      for (const each of model.pods.values()) each.outdated = true;
    }),
  );
  const property = fc.property(fc.array(event, { minLength: 30, maxLength: 120 }), (events) => {
    const model = new Model();
    for (const happen of events) happen(model);
    let passes = 0;
    do {
      model.settle();
      expect(++passes).toBeLessThan(60);
    } while (model.pass());
    const wanted = Array.from({ length: model.wanted }, (_, i) => i);
    expect(
      model
        .voters()
        .map((m) => m.ordinal)
        .sort(),
    ).toEqual(wanted);
    expect([...model.claims.keys()].sort()).toEqual(wanted);
    expect([...model.pods.values()].filter(({ healthy, outdated }) => !healthy || outdated)).toEqual([]);
  });
  fc.assert(property, { seed: 9, numRuns: 400 });
});

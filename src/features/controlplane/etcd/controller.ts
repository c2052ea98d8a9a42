// The controller of NestedEtcd. The StatefulSet follows etcd's own list of members, and each pass changes that list by
// at most one step.
import { hasCode } from "../../../kube/errors.ts";
import { ConfigMap, type PersistentVolumeClaim, type Pod, Secret, Service, StatefulSet } from "../../../kube/kinds.ts";
import { type Controller, defineController, type Readiness } from "../../../runtime/controller.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { rolloutOf } from "../../../workloads/readiness.ts";
import { type EtcdSpec, NestedEtcd } from "../api/components.ts";
import { memberName, ordinalOf, type Tenant, workloadName } from "../api/names.ts";
import { COMPONENT_OWNS, COMPONENT_READS, componentFailure, deploy, reportOn } from "../components/component.ts";
import { checkPatchKinds } from "../components/patches.ts";
import type { Workload } from "../components/workload.ts";
import { planeOfComponent } from "../plane.ts";
import { claimsOf, isReady, podsOf, TenantClaim } from "../pods.ts";
import type { Settings } from "../settings.ts";
import { atLeast } from "../versions.ts";
import { type Move, makeMove, type Observation, observeCluster, targetsOf } from "./cluster.ts";
import { EtcdError } from "./gateway.ts";
import { nextStep, recordVolumes, type Situation, type Step, span } from "./membership.ts";
import {
  type Bootstrap,
  bootstrapMap,
  bootstrapName,
  etcdAddresses,
  readBootstrap,
  servicesOf,
  storageOf,
  workloadOf,
} from "./objects.ts";

const role = "etcd";
const STEP_INTERVAL_MS = 1000;
const UNANSWERED_INTERVAL_MS = 15_000;

/** An Event's reason, and what is being done to a member. */
const ACTIONS: Record<Move["step"]["type"], readonly [reason: string, doing: string]> = {
  add: ["LearnerAdded", "Adding a learner:"],
  promote: ["MemberPromoted", "Promoting the learner"],
  remove: ["MemberRemoved", "Removing the member"],
  lead: ["LeaderMoved", "Moving leadership to"],
  restart: ["MemberRestarted", "Restarting the outdated member"],
  discard: ["VolumeDeleted", "Deleting the volume of the former member"],
};

function checkSpec({ replicas, featureGates, patches }: EtcdSpec, version: string): void {
  checkPatchKinds(patches, ["StatefulSet", "Service"]);
  if (replicas && ![1, 3, 5].includes(replicas))
    throw new Refusal({ field: "spec.replicas", problem: `is ${replicas}`, remedy: "Use 1, 3 or 5 members." });
  if (Object.keys(featureGates ?? {}).length > 0 && !atLeast(version, "3.6.0")) {
    const remedy = "Use etcd 3.6 or later, or spec.extraArgs.";
    throw new Refusal({ field: "spec.featureGates", problem: `is set, and etcd ${version} has none`, remedy });
  }
}

interface Sighting {
  readonly live: StatefulSet | undefined;
  readonly pods: readonly Pod[];
  readonly claims: readonly PersistentVolumeClaim[];
  readonly bootstrap: Bootstrap;
  readonly observed: Observation | undefined;
}

function situationOf(wanted: number, { live, pods, claims, bootstrap, observed }: Sighting): Situation {
  const revision = live && rolloutOf(live).observed ? live.status?.updateRevision : undefined;
  const claimStates = claims.map(({ metadata: { name, uid = "", deletionTimestamp } }) => ({
    ordinal: ordinalOf(name),
    uid,
    stopping: Boolean(deletionTimestamp),
  }));
  // With no leader to ask, the members are those last recorded: scaling the StatefulSet by hand may be what cost the
  // quorum. A cluster that is not running needs all its volumes for one.
  const recorded = live?.spec?.replicas ? bootstrap.ordinals.map((ordinal) => ({ ordinal })) : [];
  const assumedSize = span(recorded.length > 0 ? recorded : claimStates.filter(({ stopping }) => !stopping));
  return {
    wanted,
    size: observed?.roster ? span(observed.roster.members) : assumedSize,
    roster: observed?.roster,
    pods: pods.map((pod) => ({
      ordinal: ordinalOf(pod.metadata.name),
      healthy: isReady(pod) && (!observed?.roster || observed.answering.includes(pod.metadata.name)),
      stopping: Boolean(pod.metadata.deletionTimestamp),
      crashed: pod.status?.containerStatuses?.some(({ restartCount }) => restartCount > 0) ?? false,
      outdated: revision !== undefined && pod.metadata.labels?.["controller-revision-hash"] !== revision,
    })),
    claims: claimStates,
    volumes: bootstrap.volumes,
  };
}

function bootstrapOf(situation: Situation, previous: Bootstrap): Bootstrap {
  const { roster, size, pods } = situation;
  const stillFits = previous.ordinals.at(-1) === size - 1;
  const assumed = stillFits ? previous.ordinals : Array.from({ length: size }, (_, i) => i);
  return {
    ordinals: roster?.members.map(({ ordinal }) => ordinal) ?? assumed,
    founded: previous.founded || size > 1 || pods.some(({ healthy }) => healthy),
    volumes: recordVolumes(situation),
  };
}

function sentence(tenant: Tenant, step: Move["step"]): string {
  return `${ACTIONS[step.type][1]} ${memberName(tenant, step.ordinal)}.`;
}

function progress(tenant: Tenant, step: Step, observed: Observation | undefined): Readiness {
  const failure = observed && !observed.roster && observed.failure;
  const message = step.type === "wait" ? `Waiting for ${step.why}.` : sentence(tenant, step);
  if (!failure) return { state: "waiting", reason: "ChangingMembers", message };
  const remedy = "The operator must be able to reach etcd's Pods on port 2379.";
  return { state: "waiting", reason: "MembersUnreachable", message: `${message} ${failure}. ${remedy}` };
}

export function etcdController(settings: Settings): Controller {
  return defineController({
    resource: NestedEtcd,
    reads: [...COMPONENT_READS, TenantClaim, Secret],
    owns: [...COMPONENT_OWNS, Service, ConfigMap],
    rights: [{ apiGroups: [""], resources: ["pods", "persistentvolumeclaims"], verbs: ["delete"] }],
    onFailure: componentFailure,

    async observe(component, effects): Promise<Observation> {
      const { tenant, targets } = await effects.read((view) => {
        const { namespace, clusterName, restoring } = planeOfComponent(role, component, view, settings);
        return {
          tenant: { namespace, clusterName },
          targets: restoring ? [] : targetsOf({ namespace, clusterName }, view),
        };
      });
      if (targets.length === 0) return { failure: undefined };
      const lane = `etcd ${tenant.namespace}/${tenant.clusterName}`;
      return effects.inLane(lane, () => observeCluster(tenant, targets, effects.signal));
    },

    plan(component, view, observed) {
      const plane = planeOfComponent(role, component, view, settings);
      checkSpec(component.spec, plane.versions.etcd.target);
      const live = view.child(StatefulSet, workloadName(plane, role));
      const [pods, claims] = [podsOf(plane, role, view), claimsOf(plane, view)];
      const previous = readBootstrap(view.child(ConfigMap, bootstrapName(plane)));
      const wanted = component.spec.replicas || 1;
      const situation = situationOf(wanted, { live, pods, claims, bootstrap: previous, observed });
      const { storage, warnings } = storageOf(component.spec, live);
      const workload = (version: string): Workload => workloadOf(plane, version, situation.size, storage);
      const { children, keep, held } = deploy({ plane, role, component, settings, workload }, view);

      const step = held ? undefined : nextStep(situation);
      const of = <T extends Pod | PersistentVolumeClaim>(objects: readonly T[], ordinal: number): T | undefined =>
        objects.find(({ metadata }) => ordinalOf(metadata.name) === ordinal);
      const intent: Move | undefined =
        step && step.type !== "wait"
          ? {
              tenant: plane,
              step,
              leader: observed?.roster && observed.leader,
              pod: of(pods, step.ordinal),
              claim: of(claims, step.ordinal),
            }
          : undefined;
      const members =
        situation.roster?.members.map(({ ordinal, learner }) => ({ name: memberName(plane, ordinal), learner })) ??
        component.status?.members;
      const voters = members?.filter(({ learner }) => !learner).length ?? situation.size;
      const unanswered = !situation.roster && pods.some(isReady);
      return {
        children: [
          ...servicesOf(plane, component, situation.size, settings),
          bootstrapMap(plane, bootstrapOf(situation, previous)),
          ...children,
        ],
        keep,
        warnings,
        intent,
        // Nothing in Kubernetes changes when a learner catches up or a leader is elected.
        recheckInMs: step && situation.roster ? STEP_INTERVAL_MS : unanswered ? UNANSWERED_INTERVAL_MS : undefined,
        report(view) {
          const pending = held ?? (step && progress(plane, step, observed));
          const needed = Math.floor(Math.min(voters, situation.size) / 2) + 1;
          const report = reportOn(plane, role, { pending, needed }, view);
          return { ...report, status: { ...report.status, addresses: etcdAddresses(plane), members } };
        },
      };
    },

    async sync(_, move, effects) {
      if (!move) return {};
      const { tenant, step } = move;
      try {
        await effects.inLane(`etcd ${tenant.namespace}/${tenant.clusterName}`, () => makeMove(move, effects));
        effects.event("Normal", ACTIONS[step.type][0], sentence(tenant, step));
      } catch (error) {
        // etcd refuses a step until it is safe, and a conflict means that the object was already replaced.
        if (!(error instanceof EtcdError) && !hasCode(error, 409)) throw error;
        effects.log.info({ step, answer: error.message }, "etcd is not ready for the next step");
      }
      return { recheckInMs: STEP_INTERVAL_MS };
    },
  });
}

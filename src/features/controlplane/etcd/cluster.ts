// Reads and changes a running etcd cluster. Members are reached at their Pods' addresses, since a Service would hide
// which one answers.
import { messageOf } from "../../../kube/errors.ts";
import { PersistentVolumeClaim, Pod, Secret } from "../../../kube/kinds.ts";
import type { KubeObject } from "../../../kube/objects.ts";
import type { ReconcileEffects } from "../../../runtime/controller.ts";
import type { View } from "../../../runtime/view.ts";
import {
  MEMBER_ORDINALS,
  memberHost,
  memberName,
  ordinalOf,
  peerUrl,
  type SecretRole,
  secretName,
  type Tenant,
} from "../api/names.ts";
import { isReady, podsOf } from "../pods.ts";
import { call, type EtcdTarget, etcdCredentials } from "./gateway.ts";
import type { Member, Roster, Step } from "./membership.ts";

const READ_TIMEOUT_MS = 5000;
const WRITE_TIMEOUT_MS = 20_000;

export type Observation =
  | {
      readonly roster: Roster;
      readonly leader: EtcdTarget;
      /** The names of the Pods that answered, and know a leader. */
      readonly answering: readonly string[];
    }
  | { readonly roster?: undefined; readonly failure: string | undefined };

interface StatusAnswer {
  readonly header?: { readonly member_id?: string };
  readonly leader?: string;
}

interface ListedMember {
  readonly ID: string;
  readonly name?: string;
  readonly peerURLs?: readonly string[];
  readonly isLearner?: boolean;
}

/** The ready members, by the names of their Pods. */
export function targetsOf(tenant: Tenant, view: View): [pod: string, target: EtcdTarget][] {
  const secret = (role: SecretRole): Secret | undefined =>
    view.get(Secret, { namespace: tenant.namespace, name: secretName(tenant, role) });
  const credentials = etcdCredentials(secret("etcdAuthority"), secret("etcdAdmin"));
  return podsOf(tenant, "etcd", view).flatMap((pod) => {
    const [name, host] = [pod.metadata.name, pod.status?.podIP];
    return credentials && host && isReady(pod)
      ? [[name, { credentials, host, servername: memberHost(tenant, name) }]]
      : [];
  });
}

function memberOf(tenant: Tenant, { ID: id, name, peerURLs: [url = ""] = [], isLearner }: ListedMember): Member {
  const ordinal = ordinalOf(url.split(".")[0] ?? "");
  if (!MEMBER_ORDINALS.includes(ordinal) || url !== peerUrl(tenant, memberName(tenant, ordinal)))
    throw new Error(`etcd has a member at ${url} that is not one of its Pods; remove it with etcdctl`);
  return { id, ordinal, learner: isLearner === true, started: Boolean(name) };
}

async function within<T>(
  milliseconds: number,
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const stop = (): void => deadline.abort();
  const timer = setTimeout(stop, milliseconds);
  signal.addEventListener("abort", stop);
  try {
    return await work(deadline.signal);
  } catch (error) {
    throw deadline.signal.aborted ? new Error(`no answer in ${milliseconds / 1000} s`) : error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}

/** Only the leader's list of members is trusted: a follower's may be out of date. */
export async function observeCluster(
  tenant: Tenant,
  targets: readonly [string, EtcdTarget][],
  signal: AbortSignal,
): Promise<Observation> {
  const ask = <T>(target: EtcdTarget, path: string): Promise<T> =>
    within(READ_TIMEOUT_MS, signal, (deadline) => call<T>(target, path, {}, deadline));
  let failure: string | undefined;
  const answers = await Promise.all(
    targets.map(async ([pod, target]) => {
      const status = await ask<StatusAnswer>(target, "maintenance/status").catch((error: unknown) => {
        failure ??= `Pod ${pod}: ${messageOf(error)}`;
      });
      return status?.leader ? [{ pod, target, id: status.header?.member_id, leaderId: status.leader }] : [];
    }),
  ).then((all) => all.flat());
  const leader = answers.find(({ id, leaderId }) => id === leaderId);
  if (!leader) return { failure };
  try {
    const { members } = await ask<{ members: ListedMember[] }>(leader.target, "cluster/member/list");
    const listed = members.map((member) => memberOf(tenant, member)).sort((a, b) => a.ordinal - b.ordinal);
    const roster = { leaderId: leader.leaderId, members: listed };
    return { roster, leader: leader.target, answering: answers.map(({ pod }) => pod) };
  } catch (error) {
    return { failure: `Pod ${leader.pod}: ${messageOf(error)}` };
  }
}

/** A step with the objects that it concerns, as they were when it was chosen. */
export interface Move {
  readonly tenant: Tenant;
  readonly step: Exclude<Step, { type: "wait" }>;
  readonly leader: EtcdTarget | undefined;
  readonly pod: Pod | undefined;
  readonly claim: PersistentVolumeClaim | undefined;
}

export async function makeMove({ tenant, step, leader, pod, claim }: Move, effects: ReconcileEffects): Promise<void> {
  const tell = async (path: string, body: object): Promise<void> => {
    if (!leader) throw new Error("etcd has no leader");
    effects.guard();
    await within(WRITE_TIMEOUT_MS, effects.signal, (deadline) => call(leader, path, body, deadline));
  };
  const remove = async (kind: typeof Pod | typeof PersistentVolumeClaim, object?: KubeObject): Promise<void> => {
    if (object) await effects.client.delete(kind, object.metadata, { preconditions: { uid: object.metadata.uid } });
  };
  switch (step.type) {
    case "add":
      return tell("cluster/member/add", {
        peerURLs: [peerUrl(tenant, memberName(tenant, step.ordinal))],
        isLearner: true,
      });
    case "promote":
      return tell("cluster/member/promote", { ID: step.id });
    case "remove":
      return tell("cluster/member/remove", { ID: step.id });
    case "lead":
      return tell("maintenance/transfer-leadership", { targetID: step.id });
    case "restart":
      return remove(Pod, pod);
    case "discard":
      await remove(PersistentVolumeClaim, claim);
      return remove(Pod, pod);
  }
}

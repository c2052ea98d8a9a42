// Kubernetes' rules on version skew, and the order of an upgrade.
import type { Readiness } from "../../runtime/controller.ts";
import type { Problem } from "../../runtime/problems.ts";
import { ROLE_NAMES, ROLES, type Role } from "./api/names.ts";

/** Versions here have no leading `v`. */
export interface Standing {
  readonly target: string;
  /** Where the target comes from, for messages. */
  readonly field: string;
  /** The last version that ran on every Pod. It stays behind until an upgrade is complete, so that one can be undone. */
  readonly running?: string;
  /** The version that new Pods get. */
  readonly applied?: string;
}

export type Standings = Readonly<Record<Role, Standing>>;

const OLDEST: Readonly<Record<Role, string>> = { etcd: "3.4.0", apiserver: "1.21.0", controllerManager: "1.21.0" };

export function bare(version: string): string {
  return version.replace(/^v/, "");
}

function parts(version: string): [major: number, minor: number, patch: number] {
  const [major = 0, minor = 0, patch = 0] = version.split(/[.-]/).map(Number);
  return [major, minor, patch];
}

/** How many minor versions `a` is ahead of `b`. Another major version is out of reach in either direction. */
function minorsAhead(a: string, b: string): number {
  return (parts(a)[0] - parts(b)[0]) * 1000 + parts(a)[1] - parts(b)[1];
}

export function atLeast(version: string, least: string): boolean {
  return (minorsAhead(version, least) || parts(version)[2] - parts(least)[2]) >= 0;
}

function minorOf(version: string, offset = 0): string {
  return `${parts(version)[0]}.${parts(version)[1] + offset}`;
}

function stepProblem(role: Role, { target, field, running }: Standing): Problem | undefined {
  const name = ROLE_NAMES[role];
  if (!atLeast(target, OLDEST[role]))
    return { field, problem: `is ${target}, too old for ${name}`, remedy: `Use ${minorOf(OLDEST[role])} or later.` };
  if (!running) return undefined;
  const step = minorsAhead(target, running);
  if (step < 0) {
    const problem = `would take ${name} back from ${running} to ${target}`;
    return { field, problem, remedy: `Stay on ${minorOf(running)}: a minor version cannot be undone.` };
  }
  if (step <= 1) return undefined;
  const problem = `would take ${name} from ${running} to ${target}, which skips a minor version`;
  return { field, problem, remedy: `Upgrade to ${minorOf(running, 1)} first.` };
}

function skewProblem({ apiserver, controllerManager }: Standings): Problem | undefined {
  const lag = minorsAhead(apiserver.target, controllerManager.target);
  if (lag < 0 || lag > 1) {
    return {
      field: controllerManager.field,
      problem: `is ${controllerManager.target}, and the API server is to be ${apiserver.target}`,
      remedy: `Give the controller manager ${minorOf(apiserver.target)} or ${minorOf(apiserver.target, -1)}.`,
    };
  }
  return undefined;
}

/** Why the targets cannot be reached from what runs. While there is any reason, no component changes. */
export function illegalVersions(standings: Standings): Problem[] {
  const problems = ROLES.flatMap((role) => stepProblem(role, standings[role]) ?? []);
  if (problems.length > 0) return problems;
  const { apiserver, controllerManager } = standings;
  // The API server goes first, so it must also suit the controller manager that runs now.
  if (controllerManager.running && minorsAhead(apiserver.target, controllerManager.running) > 1) {
    const problem = `is ${apiserver.target}, and the controller manager still runs ${controllerManager.running}`;
    const remedy = `Upgrade the controller manager to ${minorOf(controllerManager.running, 1)} first.`;
    return [{ field: apiserver.field, problem, remedy }];
  }
  return [skewProblem(standings) ?? []].flat();
}

export function isUpgrading({ running, target }: Standing): boolean {
  return running !== undefined && running !== target;
}

function isUnderWay({ running, applied }: Standing): boolean {
  return running !== undefined && applied !== undefined && running !== applied;
}

/** Why a component must not take its target version yet; undefined once it is its turn. */
export function awaitedUpgrade(role: Role, standings: Standings): Readiness | undefined {
  const own = standings[role];
  if (isUnderWay(own) || own.target === (own.applied ?? own.running)) return undefined;
  const ahead = ROLES.find(
    (other, i) =>
      other !== role && (isUnderWay(standings[other]) || (i < ROLES.indexOf(role) && isUpgrading(standings[other]))),
  );
  if (!ahead) return undefined;
  const message = `Version ${own.target} waits until ${ROLE_NAMES[ahead]} runs ${standings[ahead].target}.`;
  return { state: "waiting", reason: "UpgradeQueued", message };
}

// The collectors that have joined an allocator.
import { isRecord, type JsonObject } from "../../kube/json.ts";
import type { ConfigMap } from "../../kube/kinds.ts";
import type { Labels } from "../../kube/objects.ts";
import type { Policy } from "../../runtime/feature.ts";
import type { Derivation, View } from "../../runtime/view.ts";
import { selectorLabels } from "../../workloads/otel/metadata.ts";
import { checkStored } from "../collector/api/checks.ts";
import { listAt, mapAt } from "../collector/api/config.ts";
import { COLLECTOR_COMPONENT, OpenTelemetryCollector } from "../collector/api/resource.ts";
import { allocatorOf } from "../collector/api/scraping.ts";
import { fileIn } from "./config-file.ts";
import type { JobSource } from "./jobs.ts";

/** On the allocator's ConfigMap: the names of each collector's jobs, as JSON. */
export const JOB_SOURCES = "signalbox.dev/job-sources";

export interface Member extends JobSource {
  readonly selector: Labels;
  readonly global: JsonObject;
  /** Its spec is refused, so its Pods still run an earlier one, and these are the jobs of that. */
  readonly isRefused: boolean;
  /** Where its spec has the Prometheus config. */
  readonly at?: string;
}

/** A collector that names the allocator, or that did when it was last accepted. */
interface Candidate {
  readonly name: string;
  readonly selector: Labels;
  /** Absent if its spec is refused. */
  readonly accepted?: Pick<Member, "jobs" | "global" | "at">;
}

/** `former` is a comma-separated list. Only what bears on the allocator comes out, so other edits do not wake it. */
export type Candidates = Derivation<[namespace: string, allocator: string, former: string], Candidate[]>;

export function candidatesUnder(policy: Policy): Candidates {
  return (view, namespace, allocator, former) =>
    view.list(OpenTelemetryCollector, { namespace }).flatMap((stored): Candidate[] => {
      const { metadata } = stored;
      const mayBelong = allocatorOf(stored) === allocator || former.split(",").includes(metadata.name);
      if (!mayBelong || metadata.deletionTimestamp) return [];
      const candidate = { name: metadata.name, selector: selectorLabels(metadata, COLLECTOR_COMPONENT) };
      const checked = checkStored(stored, policy);
      if (!checked.ok) return [candidate];
      const { scraping } = checked.value;
      if (scraping?.allocator !== allocator) return [];
      const at = `spec.config.receivers.${scraping.receiver}.config`;
      return [{ ...candidate, accepted: { jobs: scraping.jobs, global: scraping.global, at } }];
    });
}

/** Undefined for a ConfigMap that upstream wrote. */
function recordedSources(live: ConfigMap | undefined): JsonObject | undefined {
  const text = live?.metadata.annotations?.[JOB_SOURCES];
  try {
    return text === undefined ? undefined : mapAt(JSON.parse(text));
  } catch {
    return undefined;
  }
}

/** What the live file has of a collector's. Undefined if it was no member when that was written. */
export function asServed(name: string, live: ConfigMap | undefined): Pick<Member, "jobs" | "global"> | undefined {
  const [recorded, file] = [recordedSources(live), fileIn(live)];
  // Upstream's file has at most one collector, and does not say which jobs are its.
  const wasMember = recorded ? Object.hasOwn(recorded, name) : isRecord(file.collector_selector);
  if (!wasMember) return undefined;
  const jobs = listAt(file, "config", "scrape_configs")
    .filter(isRecord)
    .filter((job) => !recorded || listAt(recorded, name).includes(job.job_name));
  return { jobs, global: mapAt(file, "config", "global") };
}

/** Sorted by name. A collector whose spec is refused keeps the place and the jobs that it has in the live file. */
export function membersOf(
  view: View,
  candidates: Candidates,
  namespace: string,
  allocator: string,
  live?: ConfigMap,
): Member[] {
  const former = Object.keys(recordedSources(live) ?? {}).join(",");
  return view.derive(candidates, namespace, allocator, former).flatMap(({ accepted, ...candidate }): Member[] => {
    if (accepted) return [{ ...candidate, ...accepted, isRefused: false }];
    const earlier = asServed(candidate.name, live);
    return earlier ? [{ ...candidate, ...earlier, isRefused: true }] : [];
  });
}

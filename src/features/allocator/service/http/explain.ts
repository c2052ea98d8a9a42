// Nothing is stored about a dropped target: its job's rules are run again when somebody asks.
import type { Labels } from "../../../../kube/objects.ts";
import type { ExplainQuery, Explanation, ServiceStatus, TargetExplanation } from "../../api/service.ts";
import type { Allocator } from "../allocator.ts";
import type { TargetQuery } from "../discovery/source.ts";
import { fingerprint } from "../hashing.ts";
import type { Job } from "../job.ts";
import { labelIn, labelsOf, sameLayers, type Target } from "../labels.ts";
import type { Verdict } from "../relabel/relabel.ts";
import { RULE_DEFAULTS, type Rule } from "../relabel/rule.ts";

const MOST_LISTED = 100;
const TIME_LIMIT_MS = 500;
const LONGEST_INPUT = 1000;

type Outcome = Omit<TargetExplanation, "job" | "address" | "discoveredLabels">;

function matcher({ target: address, pod }: ExplainQuery): TargetQuery {
  const prefixes = address === undefined ? [""] : [`${address}:`, `[${address}]:`];
  const podOf = ({ layers }: Target): string =>
    `${labelIn(layers, "__meta_kubernetes_namespace")}/${labelIn(layers, "__meta_kubernetes_pod_name")}`;
  return (target) =>
    (target.address === address || prefixes.some((prefix) => target.address.startsWith(prefix))) &&
    (pod === undefined || podOf(target) === pod);
}

function whyDropped(job: Job, verdict: Verdict & { kept: false }): Outcome {
  if (verdict.why === "no address") return { outcome: "dropped", reason: "It has no address after relabelling." };
  const config = job.rules[verdict.rule] as Rule;
  const values = (config.source_labels ?? []).map((name) => verdict.labels.get(name).slice(0, LONGEST_INPUT));
  const input = values.join(config.separator ?? RULE_DEFAULTS.separator);
  const against = config.action.endsWith("equal") ? `label ${config.target_label}` : JSON.stringify(config.regex);
  const match = `${JSON.stringify(input)} ${config.action.startsWith("keep") ? "does not match" : "matches"} ${against}`;
  const reason = `Rule ${verdict.rule} (${config.action}) dropped it: ${verdict.why === "rule" ? match : "the rules took too many steps"}.`;
  return { outcome: "dropped", reason, rule: { index: verdict.rule, config: { ...config }, input } };
}

function outcomeOf({ allocation }: Allocator, job: Job, target: Target, verdict: Verdict): Outcome {
  if (!verdict.kept) return whyDropped(job, verdict);
  const labels: Labels = {};
  verdict.labels.forEach((name, value) => {
    if (!name.startsWith("__")) labels[name] = value;
  });
  const entry = job.entry(fingerprint(job.name, verdict.labels).identity);
  if (!entry) return { outcome: "unassigned", reason: "It has only just been discovered.", labels };
  if (!entry.owner) return { outcome: "unassigned", reason: allocation.whyUnassigned(entry), labels };
  const collector = entry.owner.name;
  if (entry.target.address === target.address && sameLayers(entry.target.layers, target.layers)) {
    return { outcome: "assigned", reason: `${collector} scrapes it, by ${allocation.strategy}.`, collector, labels };
  }
  const reason = `After relabelling it equals another target at ${entry.target.address}, which ${collector} scrapes.`;
  return { outcome: "duplicate", reason, collector, labels };
}

/** How far a target got: the higher, the more likely it is what the asker is looking for. */
function progress(verdict: Verdict): number {
  if (verdict.kept) return Number.MAX_SAFE_INTEGER;
  return "rule" in verdict ? verdict.rule : Number.MAX_SAFE_INTEGER - 1;
}

export function explain(allocator: Allocator, query: ExplainQuery): Explanation {
  const matches = matcher(query);
  const jobs = allocator.jobs.all().filter(({ name }) => query.job === undefined || name === query.job);
  let best: { job: Job; target: Target; verdict: Verdict }[] = [];
  let [seen, spentMs] = [0, 0];
  const keepBest = (): void => {
    best = best.sort((a, b) => progress(b.verdict) - progress(a.verdict)).slice(0, MOST_LISTED);
  };
  for (const job of jobs) {
    for (const target of job.find(matches)) {
      seen += 1;
      if (spentMs > TIME_LIMIT_MS) break;
      const start = performance.now();
      if (best.push({ job, target, verdict: job.relabel(target) }) > 4 * MOST_LISTED) keepBest();
      spentMs += performance.now() - start;
    }
  }
  keepBest();
  const targets = best.map(({ job, target, verdict }) => ({
    job: job.name,
    address: target.address,
    ...outcomeOf(allocator, job, target, verdict),
    discoveredLabels: labelsOf(target),
  }));
  return { targets, truncated: seen > targets.length };
}

export function status({ allocation, jobs, problems, waitingFor }: Allocator): ServiceStatus {
  const examples = [...allocation.unassigned].slice(0, MOST_LISTED).map((entry) => ({
    job: entry.job,
    address: entry.target.address,
    reason: allocation.whyUnassigned(entry),
  }));
  const all = jobs.all();
  return {
    ready: waitingFor === undefined,
    waitingFor,
    strategy: allocation.strategy,
    jobs: all.length,
    targets: all.reduce((sum, job) => sum + job.kept, 0),
    collectors: Object.fromEntries(allocation.seats.map((seat) => [seat.name, seat.load])),
    unassigned: { count: allocation.unassigned.size, examples },
    problems: problems.all(),
  };
}

// Only the collector can parse OTTL, and one bad statement would stop it for everybody. So a Job asks it first.
import { digest } from "../../../kube/json.ts";
import { Job } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import { fromLabels } from "../../../kube/selectors.ts";
import { Refusal } from "../../../runtime/problems.ts";
import type { View } from "../../../runtime/view.ts";
import type { Fleet } from "../api/gateway.ts";
import { ConfigDocument } from "../config/document.ts";
import { labelsOf, OurJobs, OurPods } from "../fleet/observed.ts";
import { confined } from "../fleet/workloads.ts";
import { type Pipeline, pipelineKey } from "./kinds.ts";
import { ownRules } from "./processors.ts";

/** Linux allows 128 KiB in one environment variable. */
const MOST_BYTES = 100 * 1024;
const MOST_MESSAGE_CHARACTERS = 600;

/** The pipeline's OTTL in a config that holds nothing else of it. Undefined if it has none. */
export function validationConfig({ signal, spec }: Pipeline): string | undefined {
  const through = ownRules("pipeline", signal, spec);
  if (through.length === 0) return undefined;
  const document = new ConfigDocument();
  document.addPipeline(signal, "check", {
    from: { id: "otlp", config: { protocols: { http: {} } } },
    through,
    to: [{ id: "debug", config: {} }],
  });
  return document.toParts().join("");
}

/** Its name follows from what it checks, and it stays as the record of the verdict. @throws Refusal */
export function validationJob(pipeline: Pipeline, fleet: Fleet, image: string): Job | undefined {
  const config = validationConfig(pipeline);
  if (config === undefined) return undefined;
  if (Buffer.byteLength(config) > MOST_BYTES)
    throw new Refusal(
      { field: "spec.transform", problem: "is, with spec.filter, larger than 100 KiB", remedy: "Shorten it." },
      "OTTLSpecInvalid",
    );
  const labels = labelsOf("validation");
  const { nodeSelector, tolerations } = fleet.gateway ?? fleet.agent;
  const container = {
    name: "validate",
    image,
    args: ["validate", "--config=env:CONFIG"],
    // The kubelet also reads `$$` as `$`.
    env: [{ name: "CONFIG", value: config.split("$").join("$$") }],
    resources: { requests: { cpu: "10m", memory: "64Mi" }, limits: { memory: "256Mi" } },
    securityContext: confined(),
    terminationMessagePolicy: "FallbackToLogsOnError",
  };
  const spec = {
    backoffLimit: 3,
    podFailurePolicy: { rules: [{ action: "FailJob", onExitCodes: { operator: "In", values: [1] } }] },
    template: {
      metadata: { labels },
      spec: {
        restartPolicy: "Never",
        automountServiceAccountToken: false,
        enableServiceLinks: false,
        nodeSelector,
        tolerations,
        containers: [container],
      },
    },
  };
  const name = `telemetry-validate-${digest([pipelineKey(pipeline), spec])}`;
  return manifest(Job, { metadata: { name, namespace: fleet.namespace, labels }, spec });
}

/** Whether the Job has passed yet. @throws Refusal if it has failed. */
export function hasPassed(view: View, { metadata: { name, namespace } }: Job): boolean {
  const job = view.list(OurJobs, { namespace }).find(({ metadata }) => metadata.name === name);
  const outcome = job?.status?.conditions?.find(
    ({ type, status }) => status === "True" && (type === "Complete" || type === "Failed"),
  );
  if (outcome?.type !== "Failed") return outcome !== undefined;
  const field = "spec.transform or spec.filter";
  if (outcome.reason !== "PodFailurePolicy")
    throw new Refusal(
      { field, problem: "could not be checked", remedy: `Delete the Job ${namespace}/${name} to try again.` },
      "ValidationFailed",
    );
  const pod = view.list(OurPods, { namespace, selector: fromLabels({ "batch.kubernetes.io/job-name": name }) }).at(-1);
  const said = pod?.status?.containerStatuses?.[0]?.state?.terminated?.message
    ?.trim()
    .split("\n")[0]
    ?.slice(-MOST_MESSAGE_CHARACTERS);
  throw new Refusal(
    { field, problem: `was refused by the collector${said ? ` (${said})` : ""}`, remedy: "Correct the OTTL." },
    "OTTLSpecInvalid",
  );
}

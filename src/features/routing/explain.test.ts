import { expect, test } from "vitest";
import { output, pipeline, pipelineOutput, route, SETTINGS, viewOf } from "../../../test/support/routing/objects.ts";
import { routingFeature } from "./index.ts";

const URL = "https://otlp.example";
const POD = {
  metadata: { namespace: "shop", name: "api", labels: { app: "api" } },
  spec: { containers: [{ name: "api" }, { name: "proxy" }] },
};

function explain(objects, pod = POD) {
  return routingFeature(SETTINGS)
    .explainPod(pod, viewOf(objects))
    .map(({ signal, flows, text }) => `${signal} ${flows}: ${text}`);
}

const logs = (spec) => route("shop", "logs", { signals: ["logs"], outputs: [output(URL)], ...spec });
const BOTH_WAYS = "what it pushes to http://telemetry-otlp.telemetry.svc:4318, and what its containers write";

test.each([
  [[route("other", "all", { outputs: [output(URL)] })], "all false: The namespace shop has no TelemetryRoute."],
  [[logs({ match: { podLabels: { app: "api" } } })], `logs true: To main: ${BOTH_WAYS}.`],
  [
    [logs({ exclude: { containers: ["proxy"] } })],
    `logs true: To main: ${BOTH_WAYS}, as far as spec.match and spec.exclude let it through.`,
  ],
  [
    [logs({ match: { podLabels: { app: "web" } } })],
    "logs false: The Pod's labels or containers do not fit spec.match.",
  ],
  [[logs({ exclude: { podLabels: { app: "api" } } })], "logs false: The Pod fits spec.exclude."],
  [[logs({ outputs: [output("nowhere")] })], "all false: The route is left out: spec.outputs[0].otlp.endpoint is not"],
  [
    [pipeline("Metric", "m", { input: { otlp: { namespaces: { exclude: ["shop"] } } }, output: pipelineOutput(URL) })],
    "metrics false: None of its inputs selects the Pod.",
  ],
])("a Pod is told where its data goes, or why not (%#)", (objects, expected) => {
  expect(explain(objects)).toEqual([expect.stringContaining(expected)]);
});

test("a Pod on the node's network can push to pipelines, but to no route", () => {
  const objects = [logs({ signals: ["traces"] }), pipeline("Trace", "t", { output: pipelineOutput(URL) })];
  const [throughRoute, throughPipeline] = explain(objects, { ...POD, spec: { ...POD.spec, hostNetwork: true } });
  expect(throughRoute).toMatch(/^traces false: .* no verified origin/);
  expect(throughPipeline).toMatch(/^traces true/);
});

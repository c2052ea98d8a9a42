import fc from "fast-check";
import { expect, test } from "vitest";
import { renderOtel } from "../../../../test/support/collector/fixtures.ts";
import { v1alpha1 } from "./v1alpha1.ts";

const wire = (value) => JSON.parse(JSON.stringify(value));
const object = (spec) =>
  wire({ apiVersion: "opentelemetry.io/v1alpha1", kind: "OpenTelemetryCollector", metadata: { name: "a" }, spec });
const up = (given) => wire(v1alpha1.toStored(given));
const down = (given) => wire(v1alpha1.fromStored(given));
const some = (members) => fc.record(members, { requiredKeys: [] });
const labels = fc.constantFrom({}, { team: "a" });

test("the old fields find their new places", () => {
  const { spec } = up(
    object({
      config: "receivers: {otlp: }",
      maxReplicas: 5,
      minReplicas: 2,
      autoscaler: { minReplicas: 3 },
      updateStrategy: { type: "OnDelete" },
      observability: { metrics: { DisablePrometheusAnnotations: true } },
      targetAllocator: { prometheusCR: { serviceMonitorSelector: { team: "a" } } },
    }),
  );
  expect(spec).toEqual({
    config: { receivers: { otlp: null } },
    autoscaler: { minReplicas: 3, maxReplicas: 5 },
    daemonSetUpdateStrategy: { type: "OnDelete" },
    observability: { metrics: { disablePrometheusAnnotations: true } },
    targetAllocator: {
      prometheusCR: { serviceMonitorSelector: { matchLabels: { team: "a" } }, podMonitorSelector: {} },
    },
  });
});

test("an old object comes back as it was written", () => {
  const spec = some({
    config: fc.oneof(fc.string(), fc.constantFrom("# why\nreceivers:   {a: 0e12}\n", "a: [", "- 1", "")),
    minReplicas: fc.nat(3),
    maxReplicas: fc.nat(3),
    autoscaler: some({ minReplicas: fc.nat(3), maxReplicas: fc.nat(3) }),
    updateStrategy: some({ type: fc.constant("OnDelete") }),
    targetAllocator: some({ prometheusCR: some({ serviceMonitorSelector: labels, podMonitorSelector: labels }) }),
  });
  fc.assert(
    fc.property(spec, (given) => void expect(down(up(object(given)))).toEqual(object(given))),
    { seed: 1, numRuns: 300 },
  );
});

test("a stored object survives a visit to the old version", () => {
  const selector = some({ matchLabels: labels, matchExpressions: fc.constant([{ key: "k", operator: "Exists" }]) });
  const spec = some({
    config: fc.dictionary(fc.constantFrom("receivers", "service", "on"), fc.jsonValue({ maxDepth: 2 })),
    observability: some({ metrics: some({ extraLabels: labels, disablePrometheusAnnotations: fc.boolean() }) }),
    targetAllocator: some({
      mtls: some({ enabled: fc.boolean() }),
      prometheusCR: some({ serviceMonitorSelector: selector, probeSelector: selector }),
    }),
  });
  fc.assert(
    fc.property(spec, (given) => void expect(up(down(object(given)))).toEqual(object(given))),
    { seed: 1, numRuns: 300 },
  );
});

test("an edit through one version wins over what was noted from the other", () => {
  const stored = up(object({ config: "# note\na: 1\n", maxReplicas: 5 }));
  const withoutScaling = down({ ...stored, spec: { config: { a: 1 } } });
  expect(withoutScaling.spec).toEqual({ config: "# note\na: 1\n" });
  expect(down({ ...stored, spec: { ...stored.spec, config: { a: 2 } } }).spec).toEqual({
    config: "a: 2\n",
    maxReplicas: 5,
  });
});

test("a config too large for an annotation loses only its layout, and a spoilt note is ignored", () => {
  const stored = up(object({ config: `# ${"x".repeat(300_000)}\na: 1\n` }));
  expect(stored.metadata.annotations).toBeUndefined();
  stored.metadata.annotations = { "signalbox.dev/v1alpha1": "[null" };
  expect(down(stored).spec.config).toBe("a: 1\n");
});

test("text that is not YAML is refused with its line", async () => {
  const { errors } = await renderOtel([object({ config: "receivers:\n  otlp: [\nexporters: }" })]);
  expect(errors).toEqual([expect.stringMatching(/spec\.config is not valid YAML at its line \d/)]);
});

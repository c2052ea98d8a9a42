import { readdirSync, readFileSync } from "node:fs";
import { load, YAML11_SCHEMA } from "js-yaml";
import { describe, expect, test } from "vitest";
import { applied, collector, configOf, renderOtel } from "../../../test/support/collector/fixtures.ts";
import { rendered } from "../../../test/support/render.ts";
import {
  ClusterRole,
  ClusterRoleBinding,
  ConfigMap,
  DaemonSet,
  Deployment,
  HorizontalPodAutoscaler,
  NetworkPolicy,
  PodMonitor,
  Route,
  Service,
  ServiceMonitor,
} from "../../kube/kinds.ts";
import { proxyVariables } from "../../workloads/otel/settings.ts";

const render = (spec, metadata, flags) => renderOtel([collector(spec, metadata)], flags);
const template = (result) => result.one(Deployment).spec.template;
const ports = (result, name = "app-collector") =>
  result.one(Service, name).spec.ports.map((each) => `${each.name} ${each.port}/${each.protocol}`);
const withTelemetry = (metrics) => ({ ...configOf(), service: { ...configOf().service, telemetry: { metrics } } });

test.each(
  ["collector", "allocator"].flatMap((area) =>
    readdirSync(`examples/${area}`).map((file) => `examples/${area}/${file}`),
  ),
)("%s renders without complaint", async (file) => {
  const { objects, errors, warnings } = await rendered(readFileSync(file, "utf8"), {
    controllers: "collector,allocator",
  });
  expect([...errors, ...warnings]).toEqual([]);
  expect(objects.length).toBeGreaterThan(1);
});

test("a plain collector has eight children, and the Pod template that upstream would leave alone", async () => {
  const result = await render({ env: [{ name: "GOMAXPROCS", value: "2" }], args: { b: "1", a: "2" } });
  expect(result.objects).toHaveLength(8);
  const { spec } = template(result);
  expect(spec).toMatchObject({ dnsConfig: {}, shareProcessNamespace: false, dnsPolicy: "ClusterFirst" });
  expect(spec.containers[0].env.map(({ name }) => name)).toEqual(["GOMAXPROCS", "POD_NAME", "GOMEMLIMIT"]);
  expect(spec.containers[0].args).toEqual(["--config=/conf/collector.yaml", "--a=2", "--b=1"]);
});

test("long and dotted names give valid, distinct children", async () => {
  const result = await render({}, { name: `my.${"x".repeat(70)}` });
  const names = result.objects.map(({ metadata }) => metadata.name);
  for (const name of names) expect(name).toMatch(/^my-[a-z0-9-]{1,60}$/);
  expect(new Set(result.all(Service).map(({ metadata }) => metadata.name)).size).toBe(3);
});

test("text that looks like a number or a boolean stays text under YAML 1.1 and 1.2", async () => {
  const awkward = { a: "0e12", b: "on", c: "0644", d: "12:30", e: "1_000", f: "null", g: "0x1F" };
  const text = (await render({ config: configOf(undefined, { debug: awkward }) })).one(ConfigMap).data[
    "collector.yaml"
  ];
  expect(load(text).exporters.debug).toEqual(awkward);
  expect(load(text, { schema: YAML11_SCHEMA }).exporters.debug).toEqual(awkward);
});

test("a volume field that is newer than our Kubernetes types is kept", async () => {
  const podCertificate = { signerName: "example.com/signer", keyType: "ED25519", userAnnotations: { a: "b" } };
  const volume = { name: "identity", projected: { sources: [{ podCertificate }] } };
  expect(template(await render({ volumes: [volume] })).spec.volumes).toContainEqual(volume);
});

describe("ports", () => {
  test.each([
    [{ otlp: { protocols: { grpc: { endpoint: "[::1]:5317" } } } }, ["otlp-grpc 5317/TCP"]],
    [{ "otlp/a_long_name": { protocols: { http: { endpoint: "${env:IP}:80" } } } }, ["port-80 80/TCP"]],
    [{ jaeger: { protocols: { thrift_compact: {} } } }, ["port-6831 6831/UDP"]],
    [
      { syslog: { udp: { listen_address: ":514" }, tcp: { listen_address: ":514" } } },
      ["syslog-tcp 514/TCP", "syslog-udp 514/UDP"],
    ],
    [{ redis: { endpoint: "cache:6379" }, novel: { endpoint: "0.0.0.0:7" } }, ["novel 7/TCP"]],
    [{ carbon: {}, wavefront: {} }, ["carbon 2003/TCP"]],
  ])("%j opens %j", async (receivers, expected) => {
    expect(ports(await render({ config: configOf(receivers) }))).toEqual(expected);
  });

  test("the user's ports win by number and by name", async () => {
    const config = configOf({ otlp: { protocols: { grpc: {}, http: {} } } });
    const given = [
      { name: "mine", port: 4317 },
      { name: "otlp-http", port: 9 },
    ];
    expect(ports(await render({ config, ports: given }))).toEqual([
      "mine 4317/TCP",
      "otlp-http 9/TCP",
      "port-4318 4318/TCP",
    ]);
  });

  test("the NetworkPolicy admits what the Service sends to a targetPort", async () => {
    const given = [8443, "proxy", 4317].map((targetPort, i) => ({ name: `p${i}`, port: 81 + i, targetPort }));
    const [{ ports: admitted }] = (await render({ ports: given })).one(NetworkPolicy).spec.ingress;
    expect(admitted.map(({ port }) => port)).toEqual([8888, 4317, 81, 82, 83, 8443, "proxy"]);
  });

  test("the NetworkPolicy keeps a UDP port's protocol", async () => {
    const policy = (await render({ config: configOf({ statsd: {} }) })).one(NetworkPolicy);
    expect(policy.spec.ingress[0].ports).toContainEqual({ port: 8125, protocol: "UDP" });
  });

  test.each([[{ readers: [{ pull: { exporter: { prometheus: { port: 9999 } } } }] }], [{ address: "${env:IP}:9999" }]])(
    "one metrics port feeds container, Service and annotation: %j",
    async (metrics) => {
      const result = await render({ config: withTelemetry(metrics) });
      expect(template(result).metadata.annotations["prometheus.io/port"]).toBe("9999");
      expect(template(result).spec.containers[0].ports).toContainEqual({
        name: "metrics",
        containerPort: 9999,
        protocol: "TCP",
      });
      expect(ports(result, "app-collector-monitoring")).toEqual(["monitoring 9999/TCP"]);
    },
  );

  test("upstream's scrape annotations stay until the config changes", async () => {
    const config = withTelemetry({ address: ":9999" });
    const live = structuredClone((await render({ config })).one(Deployment));
    const { annotations } = live.spec.template.metadata;
    annotations["prometheus.io/port"] = "8888";
    delete annotations["operator.opentelemetry.io/prometheus-annotations-added"];
    expect(template(await renderOtel([collector({ config }), live]))).toEqual(live.spec.template);
    const edited = { config: withTelemetry({ address: ":9999", level: "basic" }) };
    expect(template(await renderOtel([collector(edited), live]))).toEqual(template(await render(edited)));
  });

  test("an exporter with a long id is monitored, and a sidecar's monitor finds injected Pods", async () => {
    const spec = {
      config: configOf(undefined, { "prometheus/production": { endpoint: ":9090" } }),
      observability: { metrics: { enableMetrics: true } },
    };
    expect((await render(spec)).one(ServiceMonitor, "app-collector").spec.endpoints).toEqual([{ port: "port-9090" }]);
    expect((await render({ ...spec, mode: "sidecar" })).one(PodMonitor, "app-collector-sidecars").spec).toMatchObject({
      selector: { matchLabels: { "sidecar.opentelemetry.io/injected": "default.app" } },
      podMetricsEndpoints: [{ port: "metrics" }, { port: "port-9090" }],
    });
  });

  test("a Route's gRPC port is announced as h2c", async () => {
    const result = await render({ ingress: { type: "route", hostname: "example.com" } });
    expect(result.one(Route, "otlp-grpc-app-route").spec).toMatchObject({
      host: "otlp-grpc.example.com",
      tls: { termination: "edge" },
    });
    expect(result.one(Service, "app-collector").spec.ports[0].appProtocol).toBe("h2c");
  });
});

describe("metadata", () => {
  test("a deployment tool's keys reach the Pod template but no child's own metadata", async () => {
    const marks = {
      labels: { "argocd.argoproj.io/instance": "a", team: "b" },
      annotations: { "meta.helm.sh/release-name": "c" },
    };
    const result = await render({ config: configOf({ k8s_events: {} }) }, marks, { automaticRbac: "true" });
    expect(template(result).metadata).toMatchObject(marks);
    expect(result.all(ClusterRole)).toHaveLength(1);
    for (const { metadata } of result.objects) {
      expect(metadata.labels.team).toBe("b");
      expect(JSON.stringify(metadata)).not.toMatch(/argocd|helm/);
    }
  });

  test("filtered keys and our own reach nothing", async () => {
    const marks = { labels: { "cost.example/x": "1", "signalbox.dev/shard": "a" }, annotations: { secretive: "1" } };
    const result = await render({}, marks, { labelsFilter: "^z{1,2}$,cost", annotationsFilter: "secret.*" });
    expect(result.objects).toHaveLength(8);
    expect(JSON.stringify(result.objects)).not.toMatch(/cost|secretive|shard/);
  });

  test("one child can be given a type and annotations without touching the Pods", async () => {
    const childMetadata = [
      {
        kind: "Service",
        name: "app-collector",
        annotations: { lb: "internal" },
        labels: { "app.kubernetes.io/instance": "x" },
      },
      { kind: "Servise" },
    ];
    const result = await render({ serviceType: "LoadBalancer", childMetadata });
    expect(result.one(Service, "app-collector")).toMatchObject({
      metadata: { annotations: { lb: "internal" }, labels: { "app.kubernetes.io/instance": "default.app" } },
      spec: { type: "LoadBalancer" },
    });
    expect(result.one(Service, "app-collector-headless").spec.type).toBeUndefined();
    expect(template(result)).toEqual(template(await render()));
    expect(result.warnings).toEqual([expect.stringContaining("spec.childMetadata[1] matches none")]);
  });

  test("pull secrets reach the Pod", async () => {
    const imagePullSecrets = [{ name: "registry" }];
    expect(template(await render({ imagePullSecrets })).spec.imagePullSecrets).toEqual(imagePullSecrets);
  });
});

describe("autoscaling", () => {
  const scaled = async (replicas, maxReplicas) => {
    const before = await render({ replicas: 2, autoscaler: { maxReplicas: 9 } });
    const result = await renderOtel([collector({ replicas, autoscaler: { maxReplicas } }), ...applied(before)]);
    return [result.one(Deployment).spec.replicas, result.one(HorizontalPodAutoscaler).spec.minReplicas];
  };

  test("a scale-up is followed, and does not become the minimum", async () => {
    expect(await scaled(7, 9)).toEqual([7, 2]);
  });

  test("the maximum can be lowered below what the autoscaler last wrote", async () => {
    expect(await scaled(7, 4)).toEqual([4, 2]);
  });

  test("an empty block, which upstream stores, asks for nothing", async () => {
    const result = await render({
      autoscaler: {},
      mode: "daemonset",
      ingress: { route: {} },
      deploymentUpdateStrategy: {},
    });
    expect([result.all(HorizontalPodAutoscaler).length, result.all(DaemonSet).length, result.warnings]).toEqual([
      0,
      1,
      [],
    ]);
  });
});

describe("refusals", () => {
  const misspelt = { ...configOf(), exporters: { debgu: {} } };

  test.each([
    [
      { config: misspelt },
      'pipelines.traces.exporters[0] names "debug", which is not among the exporters. Did you mean "debgu"?',
    ],
    [{ config: configOf({}) }, "pipelines.traces.receivers is empty"],
    [{ config: { ...configOf(), exporters: undefined } }, "spec.config.exporters is missing"],
    [{ config: configOf({ otlp: { protocols: { grcp: {} } } }) }, "otlp.protocols.grcp is not a protocol"],
    [{ config: configOf({ tcplog: {} }) }, "tcplog.listen_address has no port"],
    [{ config: configOf({ zipkin: { endpoint: ":70000" } }) }, "listens on port 70000"],
    [{ ports: [{ name: "Far_too_long_a_name", port: 1 }] }, "spec.ports[0].name"],
    [{ env: [{ name: "A" }, { name: "A" }] }, "spec.env[1] sets A a second time"],
    [{ mode: "sidecar", tolerations: [{ operator: "Exists" }] }, "spec.tolerations is not allowed in mode sidecar"],
    [{ volumeClaimTemplates: [{ metadata: { name: "a" } }] }, "spec.volumeClaimTemplates is not allowed"],
    [{ autoscaler: { maxReplicas: 3 }, ingress: { type: "ingress", ruleType: "subdomain" } }, "spec.ingress.hostname"],
    [{ autoscaler: { minReplicas: 2 } }, "spec.autoscaler.maxReplicas is missing"],
    [{ replicas: 4, autoscaler: { maxReplicas: 3 } }, "spec.replicas is above"],
    [{ autoscaler: { maxReplicas: 3, metrics: [{ type: "External" }] } }, "metrics[0] is not a Pods metric"],
    [{ mode: "statefulset", targetAllocator: { enabled: true } }, "must have one prometheus receiver"],
  ])("%j", async (spec, message) => {
    const { errors, objects } = await render(spec);
    expect(errors).toEqual([expect.stringContaining(message)]);
    expect(objects).toEqual([]);
  });

  test("a connector counts as defined, and a command line of one's own may define anything", async () => {
    const pipelines = {
      traces: { receivers: ["otlp"], exporters: ["forward"] },
      "traces/2": { receivers: ["forward"], exporters: ["debug"] },
    };
    expect(
      (await render({ config: { ...configOf(), connectors: { forward: {} }, service: { pipelines } } })).errors,
    ).toEqual([]);
    const own = await render({ config: misspelt, command: ["/otelcol", "--config=/more.yaml"] });
    expect([own.errors.length, own.warnings.length]).toEqual([0, 1]);
  });

  test("the mode cannot change under a CRD that would allow it", async () => {
    const { errors } = await renderOtel([collector({ mode: "daemonset" }), ...applied(await render())]);
    expect(errors).toEqual([expect.stringContaining("spec.mode cannot change. Set it back to deployment")]);
  });
});

test("no label adds a collector's rights to another role", async () => {
  const [view, edit] = ["view", "edit"].map((role) => ({ [`rbac.authorization.k8s.io/aggregate-to-${role}`]: "true" }));
  const spec = { config: configOf({ k8s_events: {} }), childMetadata: [{ kind: "ClusterRole", labels: edit }] };
  const result = await render(spec, { labels: { ...view, team: "red" } }, { automaticRbac: "true" });
  const keys = Object.keys(result.one(ClusterRole).metadata.labels);
  expect(keys.filter((key) => !/^(app\.kubernetes\.io|signalbox\.dev)\//.test(key))).toEqual(["team"]);
  expect(result.warnings).toEqual(Array(2).fill(expect.stringContaining("is kept off the ClusterRole")));
});

describe("the strict tenant policy", () => {
  const strict = { tenantPolicy: "strict", trustedNamespaces: "platform", automaticRbac: "true" };

  test("grants rights only in trusted namespaces", async () => {
    const spec = { config: configOf({ k8s_events: {} }) };
    expect((await render(spec, { namespace: "platform" }, strict)).all(ClusterRoleBinding)).toHaveLength(1);
    const tenant = await render(spec, {}, strict);
    expect([tenant.all(ClusterRoleBinding).length, tenant.all(Deployment).length]).toEqual([0, 1]);
  });

  test("lets a container add only the capabilities that it could have had anyway", async () => {
    const securityContext = { capabilities: { add: ["NET_BIND_SERVICE", "SYS_MODULE", "all"] } };
    expect((await render({ securityContext }, {}, strict)).errors).toEqual(
      [1, 2].map((i) => expect.stringContaining(`spec.securityContext.capabilities.add[${i}] reaches the node`)),
    );
  });

  test("keeps the login of the operator's proxy from a tenant", () => {
    const proxyEnv = ["http://ops:p@ss@proxy:3128", "ops:pass@proxy", ".svc"].map((value) => ({ name: "P", value }));
    const settings = { proxyEnv, policy: { trusts: (namespace) => namespace === "platform" } };
    expect(proxyVariables(settings, "shop").map(({ value }) => value)).toEqual(["http://proxy:3128", "proxy", ".svc"]);
    expect(proxyVariables(settings, "platform")).toEqual(proxyEnv);
  });

  test("keeps a tenant off the node", async () => {
    const spec = { hostNetwork: true, volumes: [{ name: "logs", hostPath: { path: "/var/log" } }] };
    expect((await render(spec, {}, strict)).errors).toHaveLength(2);
    expect((await render(spec, { namespace: "platform" }, strict)).errors).toEqual([]);
  });
});

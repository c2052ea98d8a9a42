// The first half of a collector: receiving data, and establishing where it came from.
import type { Fleet } from "../api/gateway.ts";
import { PORTS, ROLES, type Role, SIGNALS, type Signal, workloadName } from "../api/names.ts";
import { SEVERITIES } from "../api/route.ts";
import type { Component, Input } from "../destination.ts";
import { Expanded, onPodAddress } from "./document.ts";
import {
  LOOK_UP_BY_CONNECTION,
  LOOK_UP_BY_UID,
  markInput,
  refuseUnknown,
  SCRUB_DISCOVERED,
  scrubClaims,
} from "./identity.ts";
import { isMatch, literal, transform } from "./ottl.ts";
import { CLUSTER_METRICS, KUBELET_METRICS } from "./runtime-metrics.ts";
import { scrapeReceiver } from "./scrape.ts";

export const PATHS = {
  config: "/etc/telemetry",
  tls: "/etc/telemetry-tls",
  podLogs: "/var/log/pods",
  state: "/var/lib/telemetry",
} as const;

/** What the collectors have to gather. */
export interface Demand {
  /** For each input that is needed: from which namespaces, or from `all`. */
  readonly inputs: Readonly<Partial<Record<Input, readonly string[] | "all">>>;
  /** The signals of which some pipeline takes pushed data, known sender or not. */
  readonly takesUnknown: readonly Signal[];
  readonly additionalMetrics: readonly string[];
}

export interface Source {
  /** Absent where the data comes from other collectors. */
  readonly input?: Input;
  readonly signal: Signal;
  readonly receiver: Component;
  readonly processors: readonly Component[];
  readonly extension?: Component;
}

export function severityNumber(severity: (typeof SEVERITIES)[number]): number {
  return 1 + 4 * SEVERITIES.indexOf(severity);
}

export const CERTIFICATE_FILES = {
  cert_file: `${PATHS.tls}/tls.crt`,
  key_file: `${PATHS.tls}/tls.key`,
  reload_interval: "1h",
  min_version: "1.3",
};

function pushed({ takesUnknown }: Demand): Source[] {
  const protocols = { grpc: { endpoint: onPodAddress(PORTS.grpc) }, http: { endpoint: onPodAddress(PORTS.http) } };
  return SIGNALS.map((signal) => ({
    input: "otlp",
    signal,
    receiver: { id: "otlp", config: { protocols } },
    processors: [
      scrubClaims(signal),
      LOOK_UP_BY_CONNECTION,
      ...(takesUnknown.includes(signal) ? [] : [refuseUnknown(signal)]),
    ],
  }));
}

function forwarded(): Source[] {
  // The namespace is only the sender's word. It serves a LogPipeline's selector, and no route takes this input.
  const claimed = 'log.attributes["kubernetes"]';
  const statements = [
    `set(log.attributes["k8s.namespace.name"], ${claimed}["namespace_name"]) where IsMap(${claimed}) and IsString(${claimed}["namespace_name"])`,
  ];
  return [
    {
      input: "forward",
      signal: "logs",
      receiver: { id: "fluent_forward", config: { endpoint: onPodAddress(PORTS.forward) } },
      processors: [
        transform("_claimed", "logs", "silent", [{ statements }]),
        { id: "groupbyattrs/_claimed", config: { keys: ["k8s.namespace.name"] } },
      ],
    },
  ];
}

const LEVEL_IN_BODY = '(?:"(?:level|log[.]level|severity)"\\s*:\\s*"|(?:^|\\s)level="?)(?P<level>[A-Za-z]+)';
const LEVEL_SPELLINGS = {
  trace: "trace",
  debug: "debug",
  info: "info|notice",
  warn: "warn",
  error: "err",
  fatal: "fatal|crit|panic",
};

/** Reads the level from a JSON or logfmt line, and leaves the line as it is. */
const READ_SEVERITY = transform("_severity", "logs", "silent", [
  {
    statements: [
      `set(log.cache, ExtractPatterns(log.body, ${literal(LEVEL_IN_BODY)}))`,
      'set(log.severity_text, log.cache["level"]) where log.cache["level"] != nil',
      ...SEVERITIES.map(
        (severity) =>
          `set(log.severity_number, ${severityNumber(severity)}) where ${isMatch("log.severity_text", `(?i)^(${LEVEL_SPELLINGS[severity]})`)}`,
      ),
    ],
  },
]);

function containerLogs({ inputs }: Demand, fleet: Fleet): Source[] {
  const files = (namespace: string, pod: string): string => `${PATHS.podLogs}/${namespace}_${pod}/*/*.log`;
  const config = {
    include: (typeof inputs.logs === "object" ? inputs.logs : ["*"]).map((namespace) => files(namespace, "*")),
    // A collector that read its own complaints about a backend would never run out of them.
    exclude: ROLES.map((role) => files(fleet.namespace, `${workloadName(role)}-*`)),
    include_file_path: true,
    start_at: "beginning",
    storage: "file_storage",
    retry_on_failure: { enabled: true, max_elapsed_time: 0 },
    operators: [{ type: "container" }],
  };
  return [
    {
      input: "logs",
      signal: "logs",
      receiver: { id: "file_log", config },
      processors: [LOOK_UP_BY_UID, READ_SEVERITY],
      extension: { id: "file_storage", config: { directory: PATHS.state } },
    },
  ];
}

function scraped({ inputs }: Demand, fleet: Fleet): Source[] {
  const receiver = scrapeReceiver(
    fleet.inputs.scrapeInterval,
    typeof inputs.prometheus === "object" ? inputs.prometheus : undefined,
  );
  return [{ input: "prometheus", signal: "metrics", receiver, processors: [SCRUB_DISCOVERED, LOOK_UP_BY_UID] }];
}

function switchedOn(known: readonly string[], { additionalMetrics }: Demand): Record<string, { enabled: true }> {
  return Object.fromEntries(
    additionalMetrics.filter((name) => known.includes(name)).map((name) => [name, { enabled: true }]),
  );
}

function kubeletFigures(demand: Demand, fleet: Fleet): Source[] {
  const config = {
    collection_interval: fleet.inputs.scrapeInterval,
    auth_type: "serviceAccount",
    endpoint: new Expanded("https://${env:NODE_IP}:10250"),
    // Few clusters give their kubelets a certificate that the cluster's authority signed.
    insecure_skip_verify: true,
    node: new Expanded("${env:NODE_NAME}"),
    k8s_api_config: { auth_type: "serviceAccount" },
    metric_groups: ["container", "pod", "node", "volume"],
    extra_metadata_labels: ["k8s.volume.type"],
    metrics: switchedOn(KUBELET_METRICS.optional, demand),
  };
  return [
    { input: "runtime", signal: "metrics", receiver: { id: "kubelet_stats", config }, processors: [LOOK_UP_BY_UID] },
  ];
}

function workloadFigures(demand: Demand, fleet: Fleet): Source[] {
  const config = {
    collection_interval: fleet.inputs.scrapeInterval,
    metrics: switchedOn(CLUSTER_METRICS.optional, demand),
  };
  return [{ input: "runtime", signal: "metrics", receiver: { id: "k8s_cluster", config }, processors: [] }];
}

/** Only an agent has a certificate from this authority, so what arrives keeps the stamp that it has. */
function fromAgents(): Source[] {
  const tls = { ...CERTIFICATE_FILES, client_ca_file: `${PATHS.tls}/ca.crt` };
  const grpc = { endpoint: onPodAddress(PORTS.grpc), max_recv_msg_size_mib: 64, tls };
  return SIGNALS.map((signal) => ({
    signal,
    receiver: { id: "otlp", config: { protocols: { grpc } } },
    processors: [],
  }));
}

type Sources = (demand: Demand, fleet: Fleet) => Source[];

const GATHERED_BY: Record<Exclude<Role, "gateway">, readonly (readonly [Input, Sources])[]> = {
  agent: [
    ["otlp", pushed],
    ["forward", forwarded],
  ],
  reader: [
    ["logs", containerLogs],
    ["prometheus", scraped],
    ["runtime", kubeletFigures],
  ],
  cluster: [["runtime", workloadFigures]],
};

/** None if the role has nothing to do. */
export function sourcesOf(role: Role, demand: Demand, fleet: Fleet): Source[] {
  if (role === "gateway") return fleet.gateway ? fromAgents() : [];
  return GATHERED_BY[role]
    .filter(([input]) => demand.inputs[input])
    .flatMap(([input, sources]) =>
      sources(demand, fleet).map((source) => ({ ...source, processors: [...source.processors, markInput(input)] })),
    );
}

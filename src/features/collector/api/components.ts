// Where the collector's components listen.

/** One socket of a component. */
export interface Socket {
  /** Where its settings are in the component's body. */
  readonly path: readonly string[];
  /** Added to the component's id to name the port. */
  readonly suffix?: string;
  /** Where it listens if its settings name no port. */
  readonly port?: number;
  readonly protocol?: "UDP";
  readonly appProtocol?: "grpc" | "http";
  /** The socket is open even if the body does not mention it. */
  readonly always?: boolean;
  /** It has no default port, and the component cannot start without one. */
  readonly needsPort?: boolean;
}

type Traits = Pick<Socket, "protocol" | "appProtocol">;

const GRPC: Traits = { appProtocol: "grpc" };
const HTTP: Traits = { appProtocol: "http" };
const UDP: Traits = { protocol: "UDP" };

const protocol = (name: string, port: number, traits: Traits): Socket => ({
  path: ["protocols", name],
  suffix: name,
  port,
  ...traits,
});
const single = (port: number, traits?: Traits): Socket[] => [{ path: [], always: true, port, ...traits }];
const explicit = (traits?: Traits): Socket[] => [{ path: [], always: true, needsPort: true, ...traits }];

/** Their `endpoint` names a server that they call. */
const CLIENTS =
  `kubelet_stats kubeletstats k8s_events k8s_cluster k8s_objects k8sobjects ssh_check sshcheck cloud_foundry
  cloudfoundry http_check httpcheck flink_metrics flinkmetrics vcenter oracledb snmp googlecloudpubsub chrony jmx
  podman_stats pulsar docker_stats aerospike zookeeper prometheus_simple saphana riak redis rabbitmq purefb postgresql
  nsxt nginx mysql memcached haproxy couchdb filelog`.split(/\s+/);

const RECEIVERS = new Map<string, readonly Socket[]>([
  ...CLIENTS.map((type): [string, Socket[]] => [type, []]),
  ["otlp", [protocol("grpc", 4317, GRPC), protocol("http", 4318, HTTP)]],
  ["skywalking", [protocol("grpc", 11800, GRPC), protocol("http", 12800, HTTP)]],
  ["loki", [protocol("grpc", 9095, GRPC), protocol("http", 3100, HTTP)]],
  [
    "jaeger",
    [
      protocol("grpc", 14250, GRPC),
      protocol("thrift_http", 14268, HTTP),
      protocol("thrift_compact", 6831, UDP),
      protocol("thrift_binary", 6832, UDP),
    ],
  ],
  ["zipkin", single(9411, HTTP)],
  ["awsxray", single(2000, UDP)],
  ["statsd", single(8125, UDP)],
  ["carbon", single(2003)],
  ["wavefront", single(2003)],
  ["collectd", single(8081)],
  ["fluent_forward", single(8006)],
  ["fluentforward", single(8006)],
  ["influxdb", single(8086)],
  ["sapm", single(7276)],
  ["signalfx", single(9943)],
  ["splunk_hec", single(8088)],
  ["tcp_log", explicit()],
  ["tcplog", explicit()],
  ["udp_log", explicit(UDP)],
  ["udplog", explicit(UDP)],
  [
    "syslog",
    [
      { path: ["tcp"], suffix: "tcp" },
      { path: ["udp"], suffix: "udp", ...UDP },
    ],
  ],
  ["prometheus", [{ path: ["api_server", "server_config"] }]],
]);

const EXPORTERS = new Map([["prometheus", single(8888)]]);

const EXTENSIONS = new Map<string, readonly Socket[]>([
  ["health_check", single(13133)],
  [
    "jaeger_query",
    [
      { path: ["http"], port: 16686, always: true },
      { path: ["grpc"], suffix: "2" },
    ],
  ],
]);

/** An unknown receiver listens wherever its top-level endpoint says. */
const ANY_RECEIVER: readonly Socket[] = [{ path: [] }];

export const LISTENING_SECTIONS = ["receivers", "exporters", "extensions"] as const;
export type ListeningSection = (typeof LISTENING_SECTIONS)[number];

export function socketsOf(section: ListeningSection, type: string): readonly Socket[] {
  if (section === "receivers") return RECEIVERS.get(type) ?? ANY_RECEIVER;
  return (section === "exporters" ? EXPORTERS : EXTENSIONS).get(type) ?? [];
}

export function hasProtocols(sockets: readonly Socket[]): boolean {
  return sockets[0]?.path[0] === "protocols";
}

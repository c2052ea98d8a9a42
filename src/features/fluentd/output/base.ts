// The pipeline that every node runs before any namespace's rules: it reads the logs, and tags a container's lines
// `kube.<namespace>.<pod>.<container>`.
import type { Labels } from "../../../kube/objects.ts";
import { topLevelLoopGuard } from "../compile/loops.ts";
import { safeName } from "../compile/names.ts";
import { rubyValue } from "../compile/ruby.ts";
import { type Section, section } from "../syntax/tree.ts";

export interface BaseSettings {
  readonly id: string;
  /** Where the node's `/var/log` is mounted. */
  readonly logRoot: string;
  readonly logLevel: string;
  /** Zero for none. */
  readonly rpcPort: number;
  readonly monitorPort: number;
  readonly bytesPerSecond: number;
  readonly journal: boolean;
  readonly prometheus: boolean;
  /** Added to every record under `key`. */
  readonly meta?: { readonly key: string; readonly values: Labels };
}

type Parameters = Readonly<Record<string, string>>;

const regexp = (expression: string, more: Parameters = {}): Parameters => ({ "@type": "regexp", expression, ...more });

const KLOG = regexp(
  String.raw`/\A(?<severity>[A-Z])(?<time>\d{4} \S+) +(?<pid>\d+) +(?<source>[^\]\s]+)\] (?<message>.*)/m`,
  { time_format: "%m%d %H:%M:%S.%N" },
);

const SALT = regexp(
  String.raw`/\A(?<time>\S+ [\d:]+)[^\[]*\[[^\]]*\]\[(?<severity>\w*)[^\]]*\](?:\[\d+\])? (?<message>.*)/`,
  { time_format: "%F %T" },
);

const DOCKER = regexp(
  String.raw`/\Atime="(?<time>[^"]+)" level=(?<severity>\w+) msg="(?<message>(?:\\.|[^"\\])*)"(?: err="(?<error>[^"]*)")?/`,
);

/** An audit line in the legacy format yields its fields; one in any other is kept whole. */
const AUDIT_FIELDS = ["id", "ip", "method", "user", "groups", "as", "asgroups", "namespace", "uri", "response"]
  .map((name) => String.raw`(?:(?=.* ${name}="(?<${name}>(?:\\.|[^"\\])*)"))?`)
  .join("");
const AUDIT = regexp(String.raw`/\A(?:(?<time>\S+) AUDIT:${AUDIT_FIELDS}|(?<message>.*))/`, {
  time_format: "%iso8601",
});

const KLOG_FILES = ["kubelet", "kube-proxy", "kube-apiserver", "kube-controller-manager", "kube-scheduler"].concat([
  "rescheduler",
  "glbc",
  "cluster-autoscaler",
]);

/** The path below the log root, the end of the position file's name, the tag, and the parser. */
const NODE_FILES: readonly (readonly [string, string, string, Parameters])[] = [
  ["salt/minion", "fluentd-salt.pos", "salt", SALT],
  ["startupscript.log", "fluentd-startupscript.log.pos", "startupscript", { "@type": "syslog" }],
  ["docker.log", "fluentd-docker.log.pos", "docker", DOCKER],
  ["etcd.log", "fluentd-etcd.log.pos", "k8s.etcd", { "@type": "none" }],
  ...KLOG_FILES.map((name) => [`${name}.log`, `fluentd-${name}.log.pos`, `k8s.${name}`, KLOG] as const),
  ["kubernetes/kube-apiserver-audit.log", "kube-apiserver-audit.log.pos", "k8s.kube-apiserver-audit", AUDIT],
];

const JOURNAL_TAGS = { kubelet: "kubelet", docker: "docker.systemd", bootkube: "bootkube" };

/** One of Docker's JSON lines, or a full CRI line after any number of partial ones. */
const CONTAINER_LINE = String.raw`/^(?:(?<docker_line>\{[^\n]*\})|(?<earlier>(?:\S+ \w+ P [^\n]*\n)*)(?<time>\S+) (?<stream>\w+) F ?(?<log>[^\n]*))/`;
const WHOLE_LINE = String.raw`record.delete('earlier').to_s.gsub(/^\S+ \w+ P |\n/, '') + record['log'].to_s`;
const ROUTE = "signalbox_route";

const filter = (pattern: string, type: string, parameters: Parameters, children?: Section[]): Section =>
  section("filter", pattern, { "@type": type, ...parameters }, children);

/** Parses one field into the record, and leaves a record alone if it lacks the field or does not fit. */
function parseField(pattern: string, parameters: Parameters, parser: Parameters): Section {
  const lenient = { reserve_data: "true", reserve_time: "false", emit_invalid_record_to_error: "false" };
  return filter(pattern, "parser", { ...parameters, ...lenient }, [section("parse", "", parser)]);
}

function sources({ id, logRoot, bytesPerSecond, journal }: BaseSettings): Section[] {
  const state = (name: string): string => `${logRoot}/${safeName(id)}-${name}`;
  const tail = (name: string, path: string, position: string, more: Parameters, parser: Parameters): Section => {
    const files = { path: `${logRoot}/${path}`, pos_file: state(position), pos_file_compaction_interval: "3m" };
    const parameters = { "@type": "tail", "@id": `in_tail_${name}`, ...files, ...more };
    return section("source", "", parameters, [section("parse", "", parser)]);
  };
  const reading = {
    tag: "kubernetes.*",
    read_from_head: "true",
    follow_inodes: "true",
    refresh_interval: "5",
    read_bytes_limit_per_second: String(bytesPerSecond),
  };
  const lines = { "@type": "multiline", format1: CONTAINER_LINE, time_format: "%iso8601" };
  const units = Object.entries(journal ? JOURNAL_TAGS : {}).map(([unit, tag]) => {
    const matches = JSON.stringify([{ _SYSTEMD_UNIT: `${unit}.service` }]);
    const cursor = state(`fluentd-journald-${unit}-cursor.json`);
    return section(
      "source",
      "",
      { "@type": "systemd", "@id": `in_systemd_${unit}`, tag, matches, read_from_head: "true" },
      [
        section("storage", "", { "@type": "local", persistent: "true", path: cursor }),
        section("entry", "", { fields_strip_underscores: "true" }),
      ],
    );
  });
  return [
    tail("container_logs", "containers/*.log", "fluentd-containers.log.pos", reading, lines),
    ...NODE_FILES.map(([path, position, tag, parser]) =>
      tail(tag.replace("k8s.", "").replaceAll("-", "_"), path, position, { tag }, parser),
    ),
    ...units,
  ];
}

function containerRules({ logRoot }: BaseSettings): Section[] {
  const raw = "kubernetes.**";
  const fileName = String.raw`\.containers\.(?<pod_name>[^_]+)_(?<namespace>[^_]+)_(?<container_name>.+)-(?<docker_id>\h{64})\.log$`;
  // The plugin's own expression knows only /var/log.
  const moved: Parameters = logRoot === "/var/log" ? {} : { tag_to_kubernetes_name_regexp: fileName };
  return [
    parseField(
      raw,
      { key_name: "docker_line", remove_key_name_field: "true" },
      { "@type": "json", time_format: "%iso8601" },
    ),
    filter(raw, "kubernetes_metadata", { watch: "false", skip_master_url: "true", cache_size: "10000", ...moved }),
    filter(raw, "record_modifier", {}, [
      section("record", "", {
        log: `\${${WHOLE_LINE}}`,
        container_info: "${[record.dig('docker', 'container_id'), record['stream']].join('-')}",
        [ROUTE]: "${record['kubernetes']&.values_at('namespace_name', 'pod_name', 'container_name')&.join('.')}",
      }),
    ]),
    section("match", raw, { "@type": "rewrite_tag_filter" }, [
      section("rule", "", { key: ROUTE, pattern: "/^(.+)$/", tag: "kube.$1" }),
    ]),
    filter("kube.**", "record_modifier", { remove_keys: ROUTE }),
    parseField("kube.kube-system.**", { key_name: "log" }, KLOG),
  ];
}

function prometheus(): Section[] {
  const origin = {
    host: "${hostname}",
    input_namespace: "$.kubernetes.namespace_name",
    input_pod: "$.kubernetes.pod_name",
    input_container: "$.kubernetes.container_name",
  };
  const counter = { name: "fluentd_input_status_num_records_total", type: "counter", desc: "Records read." };
  return [
    ...["prometheus", "prometheus_monitor", "prometheus_output_monitor", "prometheus_tail_monitor"].map((type) =>
      section("source", "", { "@type": type, "@id": `in_${type}` }),
    ),
    filter("**", "prometheus", { "@id": "filter_prometheus", "@log_level": "warn" }, [
      section("metric", "", counter, [section("labels", "", origin)]),
    ]),
  ];
}

export function baseSections(settings: BaseSettings): Section[] {
  const { logLevel, rpcPort } = settings;
  return [
    section("system", "", {
      log_level: logLevel,
      // The dump would put the values of Secrets in Fluentd's own log.
      suppress_config_dump: "true",
      rpc_endpoint: rpcPort ? `127.0.0.1:${rpcPort}` : undefined,
    }),
    ...sources(settings),
    ...containerRules(settings),
    topLevelLoopGuard(),
    ...(settings.prometheus ? prometheus() : []),
  ];
}

export function metaSections({ meta }: BaseSettings): Section[] {
  if (!meta) return [];
  return [filter("**", "record_modifier", {}, [section("record", "", { [meta.key]: rubyValue(meta.values) })])];
}

// kube-fluentd-operator's flags and variables, and then ours.
import { join, posix } from "node:path";
import {
  CONFIGMAP_ANNOTATIONS,
  DATASOURCES,
  DEFAULT_ADMIN_NAMESPACE,
  STATUS_ANNOTATION,
} from "../features/fluentd/api/names.ts";
import type { ServiceSettings } from "../features/fluentd/reloader/service.ts";
import { isDnsLabel, type Labels } from "../kube/objects.ts";
import { parseSelector } from "../kube/selector-syntax.ts";
import { formatSelector, isLabelKey } from "../kube/selectors.ts";
import { INSTALL_MODES } from "../runtime/crds/modes.ts";
import { LOG_LEVELS } from "../runtime/log.ts";
import {
  choice,
  count,
  duration,
  type Flag,
  type Flags,
  list,
  optionalText,
  text,
  toggle,
  UsageError,
  type Values,
  valueFlag,
} from "./flags.ts";
import { TENANT_POLICY_FLAGS, tenantPolicy } from "./tenant-policy.ts";

const FLUENTD_LEVELS = ["fatal", "error", "warn", "info", "debug", "trace"] as const;
const OUR_LEVEL_FOR: Readonly<Record<string, string>> = { trace: "debug", fatal: "error", panic: "error" };

function checked(help: string, fallback: string, what: string, isValid: (value: string) => boolean): Flag<string> {
  return valueFlag("<text>", help, fallback, (value) => {
    if (value !== "" && !isValid(value)) throw new Error(`expected ${what}`);
    return value;
  });
}

function level<T extends string>(
  help: string,
  levels: readonly T[],
  others: Readonly<Record<string, string>>,
): Flag<T> {
  const flag = choice(help, levels, "info" as T);
  const usual = (name: string): string => (name === "warning" ? "warn" : (others[name] ?? name));
  return { ...flag, read: (texts) => flag.read(texts.map((name) => usual(name.toLowerCase()))) };
}

/** Its value is in milliseconds. A negative number means the default. */
function seconds(help: string, fallback: number): Flag<number> {
  return valueFlag("<seconds>", help, String(fallback), (value) => {
    if (!/^-?\d{1,6}$/.test(value)) throw new Error("expected a whole number of seconds");
    return (Number(value) < 0 ? fallback : Number(value)) * 1000;
  });
}

function port(help: string, fallback: number): Flag<number> {
  return valueFlag("<port>", help, String(fallback), (value) => {
    if (!/^\d+$/.test(value) || Number(value) > 65_535) throw new Error("expected a port");
    return Number(value);
  });
}

/** The chart ends its lists with a comma. */
const selector = (help: string): Flag<string> =>
  valueFlag("<selector>", help, "", (value) => formatSelector(parseSelector(value.replace(/,\s*$/, ""))));

function parsePairs(value: string): Labels {
  const pairs = value.split(",").map((pair) => /^\s*([^=]*?)\s*=\s*(.*?)\s*$/.exec(pair)?.slice(1) ?? []);
  return Object.fromEntries(pairs.filter(([key, item]) => key && item));
}

function withTheirVariables<F extends Flags>(flags: F): F {
  const variable = (key: string): string => `CONFIG_RELOADER_${key.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
  return Object.fromEntries(
    Object.entries(flags).map(([key, flag]) => [key, { ...flag, env: [variable(key)] }]),
  ) as unknown as F;
}

export const FLUENTD_FLAGS = {
  ...withTheirVariables({
    kubeconfig: optionalText("The kubeconfig. By default the Pod's own identity, else ~/.kube/config"),
    master: optionalText("The API server's URL, in place of the kubeconfig's"),
    datasource: choice("Where the configs are", DATASOURCES, "default"),
    crdMigrationMode: toggle("Read FluentdConfigs as well as ConfigMaps", false),
    fsDir: optionalText("For fs: the folder of <namespace>.conf files"),
    labelSelector: selector("For multimap: the labels of the ConfigMaps"),
    defaultConfigmap: text("For default: the ConfigMap of a Namespace that names none", "fluentd-config"),
    annotation: checked(
      "For default: the Namespace annotation that names its ConfigMap",
      "",
      "an annotation's key",
      isLabelKey,
    ),
    statusAnnotation: checked(
      "The Namespace annotation for errors; empty for none",
      STATUS_ANNOTATION,
      "an annotation's key",
      isLabelKey,
    ),
    namespaces: list("Serve only these namespaces"),
    namespaceSelector: selector("Serve only the namespaces with these labels"),
    adminNamespace: text("The namespace whose config is unrestricted and comes first", DEFAULT_ADMIN_NAMESPACE),
    interval: seconds("How often fs is read. With 0, any datasource is read once and the program exits", 60),
    id: text("Names this installation in the names of buffer and position files", "default"),
    allowFile: toggle("Let tenants use the file output", false),
    allowTagExpansion: toggle("Let tenants write {a,b} in patterns", false),
    allowLabel: optionalText("Templates can use only Secrets on which this label is true"),
    allowLabelAnnotation: optionalText("A Namespace annotation that names another such label"),
    fluentdBinary: optionalText("The command that checks configs in a dry run, with any arguments"),
    execTimeout: seconds("How long one dry run may take", 30),
    fluentdRpcPort: port("Fluentd's RPC port on loopback; with 0 it is never reloaded", 24_444),
    fluentdLoglevel: level("Fluentd's log level", FLUENTD_LEVELS, {}),
    logLevel: level("The least that is logged", LOG_LEVELS, OUR_LEVEL_FOR),
    outputDir: text("Where Fluentd reads fluent.conf", "/fluentd/etc"),
    templatesDir: optionalText("Not read: the base configuration is built in"),
    kubeletRoot: text("Where Fluentd sees the kubelet's folder", "/var/lib/kubelet/"),
    bufferMountFolder: checked(
      "A folder below the buffer root for the buffers",
      "",
      "letters, digits, - and _",
      (value) => /^[\w-]+$/.test(value),
    ),
    metaKey: optionalText("A key that every record gets"),
    metaValues: valueFlag("<k=v,...>", "The map under that key", "", parsePairs),
    containerBytesLimit: count("Bytes read each second from one container's log", 51_200, { least: 1 }),
    prometheusEnabled: toggle("Serve metrics, from the reloader and from Fluentd", false),
    metricsPort: port("The reloader's metrics port", 9000),
  }),
  ...TENANT_POLICY_FLAGS,
  nodeName: optionalText("Watch only this node's Pods", { env: ["K8S_NODE_NAME"] }),
  installCrds: choice("Install and upgrade the CRD; adopt takes over another installer's too", INSTALL_MODES, "true"),
  stateDir: optionalText("Where the last good configs are kept. By default inside --output-dir"),
  logRoot: text("Where Fluentd sees the node's /var/log", "/var/log"),
  bufferRoot: optionalText("Where Fluentd keeps the tenants' buffers. By default --log-root"),
  journal: toggle("Read the systemd journal, which needs the systemd plugin", true),
  fluentdMonitorPort: port("A loopback port on which Fluentd says what config it runs", 24_445),
  reloadGap: duration("The least time between two reloads", "5s"),
  reloadTimeout: duration("How long one reload may take before it counts as refused", "60s"),
  writeStatus: toggle("Write each verdict to the cluster", true),
  statusSpread: duration("A status waits up to this long, so that only one node writes it", "3s"),
  metricsHost: optionalText("The address of the metrics port. By default all"),
};

type Given = Values<typeof FLUENTD_FLAGS>;

function misuse(values: Given): string | undefined {
  const { datasource, metaKey, metaValues } = values;
  const misnamed = values.namespaces.find((name) => !isDnsLabel(name));
  const faults: [boolean, string][] = [
    [datasource === "fs" && !values.fsDir, "--datasource=fs needs --fs-dir"],
    [datasource === "multimap" && !values.labelSelector, "--datasource=multimap needs --label-selector"],
    [datasource === "fs" && values.crdMigrationMode, "--crd-migration-mode needs a datasource of ConfigMaps"],
    [Boolean(metaKey) !== Object.keys(metaValues).length > 0, "--meta-key and --meta-values need each other"],
    [values.fluentdMonitorPort === 0, "--fluentd-monitor-port cannot be 0"],
    [misnamed !== undefined, `--namespaces: "${misnamed}" is not the name of a namespace`],
  ];
  return faults.find(([found]) => found)?.[1];
}

function sourceSettings(values: Given, environment: NodeJS.ProcessEnv): ServiceSettings["source"] {
  const { datasource, annotation, labelSelector, interval } = values;
  if (datasource === "fs") return { folder: values.fsDir ?? "", intervalMs: interval };
  const annotations = annotation && !CONFIGMAP_ANNOTATIONS.includes(annotation) ? [annotation] : CONFIGMAP_ANNOTATIONS;
  const configMaps = {
    default: { annotations, defaultName: values.defaultConfigmap },
    multimap: { labelSelector },
    crd: undefined,
  };
  return {
    connection: { kubeconfig: values.kubeconfig, environment },
    server: values.master,
    installCrds: values.installCrds,
    configMaps: configMaps[datasource],
    fluentdConfigs: datasource === "crd" || values.crdMigrationMode,
    namespaces: values.namespaces,
    namespaceSelector: values.namespaceSelector,
    node: values.nodeName,
    allowLabel: values.allowLabel,
    allowLabelAnnotation: values.allowLabelAnnotation,
    statusAnnotation: values.statusAnnotation,
    writeStatus: values.writeStatus,
    spreadMs: interval === 0 ? 0 : values.statusSpread,
  };
}

/** @throws UsageError if the flags contradict each other. */
export function serviceSettings(given: Given, environment: NodeJS.ProcessEnv): ServiceSettings {
  // In a variable, the names stand on lines of their own.
  const values = { ...given, namespaces: given.namespaces.flatMap((names) => names.split(/\s+/)) };
  const fault = misuse(values);
  if (fault) throw new UsageError(fault);
  const command = values.fluentdBinary?.trim().split(/\s+/);
  return {
    source: sourceSettings(values, environment),
    once: values.interval === 0,
    validator: command && { command, timeoutMs: values.execTimeout || 30_000, environment },
    reloadTimeoutMs: values.reloadTimeout,
    metrics: values.prometheusEnabled ? { host: values.metricsHost, port: values.metricsPort } : undefined,
    reloader: {
      id: values.id,
      adminNamespace: values.adminNamespace,
      trusts: tenantPolicy(values).trusts,
      allowFile: values.allowFile,
      allowTagExpansion: values.allowTagExpansion,
      outputFolder: values.outputDir,
      stateFolder: values.stateDir ?? join(values.outputDir, ".state"),
      logRoot: posix.resolve("/", values.logRoot),
      bufferFolder: posix.resolve("/", values.bufferRoot ?? values.logRoot, values.bufferMountFolder),
      kubeletRoot: values.kubeletRoot,
      logLevel: values.fluentdLoglevel,
      rpcPort: values.fluentdRpcPort,
      monitorPort: values.fluentdMonitorPort,
      reloadGapMs: values.reloadGap,
      bytesPerSecond: values.containerBytesLimit,
      journal: values.journal,
      prometheus: values.prometheusEnabled,
      meta: values.metaKey ? { key: values.metaKey, values: values.metaValues } : undefined,
    },
  };
}

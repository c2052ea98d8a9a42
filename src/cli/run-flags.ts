import type { Connection } from "../kube/connection.ts";
import { isDnsLabel } from "../kube/objects.ts";
import { parseSelector } from "../kube/selector-syntax.ts";
import type { Selector } from "../kube/selectors.ts";
import { INSTALL_MODES } from "../runtime/crds/modes.ts";
import { createLogger, LOG_LEVELS } from "../runtime/log.ts";
import type { OperatorSettings } from "../runtime/operator.ts";
import { DEFAULT_WEBHOOK_SERVICE, type Reach } from "../runtime/webhook/registration.ts";
import { DEFAULT_NAMESPACE } from "./feature-flags.ts";
import {
  address,
  choice,
  count,
  duration,
  type Flag,
  list,
  optionalText,
  text,
  toggle,
  UsageError,
  type Values,
  valueFlag,
} from "./flags.ts";

/** Kubernetes's grammar, or the `key: value` of grafana-operator. */
function parseNamespaceSelector(source: string): Selector {
  return parseSelector(source.replace(/^([^:=,]+):/, "$1="));
}

function parseUrl(source: string): string | undefined {
  if (source === "" || (URL.canParse(source) && source.startsWith("https://"))) return source || undefined;
  throw new Error("expected an https:// URL");
}

/** zap takes a number for each level of debugging. */
function parseLogLevel(source: string): (typeof LOG_LEVELS)[number] {
  const level = /^[1-9]\d*$/.test(source) ? "debug" : LOG_LEVELS.find((name) => name === source.toLowerCase());
  if (!level) throw new Error(`expected one of ${LOG_LEVELS.join(", ")}`);
  return level;
}

/** Flags of the Go operators that mean nothing here. Existing Deployments pass them, so they are accepted and named in the log. */
const GO_ONLY = [
  "zap-devel",
  "zap-encoder",
  "zap-time-encoding",
  "zap-stacktrace-level",
  "gomemlimit-ratio",
  "caching-level",
  "feature-flags",
];

export const KUBECONFIG_FLAG = optionalText(
  "A kubeconfig file. Without it: KUBECONFIG, the Pod's identity, or ~/.kube/config",
);

export const RUN_FLAGS = {
  kubeconfig: KUBECONFIG_FLAG,
  namespace: optionalText(`Where Leases, certificates and the gateway go. The Pod's, else ${DEFAULT_NAMESPACE}`),
  installCrds: {
    ...choice("Install and upgrade CRDs; adopt takes over other installers' too", INSTALL_MODES, "true"),
    placeholder: "[true|false|adopt]",
  },
  leaderElect: toggle("Let one replica work while the others stand by. A label selector implies it", false, {
    aliases: ["enable-leader-election"],
    env: ["ENABLE_LEADER_ELECTION"],
  }),
  autoShard: toggle("Divide the work among all replicas", false),
  leaseDuration: duration("How long a silent replica keeps its work", "15s"),
  watchNamespaces: list("Namespaces to watch. All by default", {
    aliases: ["watch-namespace"],
    env: ["WATCH_NAMESPACE"],
  }),
  watchNamespaceSelector: valueFlag(
    "<selector>",
    "Watch the namespaces with these labels",
    "",
    parseNamespaceSelector,
    {
      env: ["WATCH_NAMESPACE_SELECTOR"],
    },
  ),
  watchLabelSelector: valueFlag("<selector>", "Reconcile only the resources with these labels", "", parseSelector, {
    aliases: ["watch-label-selectors"],
    env: ["WATCH_LABEL_SELECTORS"],
  }),
  maxConcurrentReconciles: count("Passes at once for each kind, and requests at once to each outside server", 16, {
    least: 1,
    env: ["MAX_CONCURRENT_RECONCILES"],
  }),
  metricsBindAddress: address("Where to serve /metrics; 0 for nowhere", ":8080", { aliases: ["metrics-addr"] }),
  healthProbeBindAddress: address("Where to serve /healthz and /readyz; 0 for nowhere", ":8081", {
    aliases: ["health-probe-addr"],
  }),
  pprofAddr: address("Where to serve CPU and heap profiles. Keep it on loopback: a heap holds Secrets", ""),
  webhookBindAddress: address("Where to serve webhooks; 0 for nowhere", ":9443"),
  webhookUrl: valueFlag(
    "<url>",
    "Where the API server can reach the webhooks, for an operator outside a Pod",
    "",
    parseUrl,
  ),
  webhookService: text("The Service in front of the webhooks, for an operator in a Pod", DEFAULT_WEBHOOK_SERVICE),
  webhookCertificateLifetime: duration("How long each webhook certificate is valid", "2160h"),
  logLevel: valueFlag(`<${LOG_LEVELS.join("|")}>`, "The least that is logged", "info", parseLogLevel, {
    aliases: ["zap-log-level"],
  }),
  goRuntimeFlag: {
    help: "Accepted from the Go operators' Deployments",
    placeholder: "[value]",
    aliases: GO_ONLY,
    hidden: true,
    read: (texts) => texts.length > 0,
  } satisfies Flag<boolean>,
};

type RunValues = Values<typeof RUN_FLAGS>;

function reachOf({ webhookUrl, webhookService }: RunValues, { podNamespace }: Connection): Reach | undefined {
  if (webhookUrl) return { url: webhookUrl };
  return podNamespace && webhookService ? { service: webhookService } : undefined;
}

export function operatorSettings(values: RunValues, connection: Connection): Omit<OperatorSettings, "features"> {
  const { watchNamespaces, watchLabelSelector: selector, webhookBindAddress } = values;
  const misnamed = watchNamespaces.find((name) => !isDnsLabel(name));
  if (misnamed) throw new UsageError(`--watch-namespaces: "${misnamed}" is not the name of a namespace`);
  if (values.leaseDuration < 1000) throw new UsageError("--lease-duration: expected 1s or more");
  const namespace = values.namespace ?? connection.podNamespace ?? DEFAULT_NAMESPACE;
  const reach = reachOf(values, connection);
  const elected = values.leaderElect || selector.length > 0 ? "elected" : "alone";
  const log = createLogger(values.logLevel);
  if (values.goRuntimeFlag) log.warn({ flags: GO_ONLY }, "these flags of the Go operators have no effect");
  if (watchNamespaces.length > 0 && values.watchNamespaceSelector.length > 0)
    log.warn("--watch-namespaces overrides --watch-namespace-selector");
  return {
    connection,
    namespace,
    log,
    installCrds: values.installCrds,
    workers: values.maxConcurrentReconciles,
    shards: {
      mode: values.autoShard ? "automatic" : elected,
      selector,
      namespaces: { names: watchNamespaces, selector: values.watchNamespaceSelector },
      lease: { namespace, durationMs: values.leaseDuration },
    },
    webhooks: reach &&
      webhookBindAddress && {
        reach,
        address: webhookBindAddress,
        certificateLifetimeMs: values.webhookCertificateLifetime,
      },
    addresses: {
      metrics: values.metricsBindAddress,
      probes: values.healthProbeBindAddress,
      profiles: values.pprofAddr,
    },
  };
}

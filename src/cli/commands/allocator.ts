import { runAllocator } from "../../features/allocator/service/index.ts";
import { keepHeapSmall } from "../../runtime/heap.ts";
import { createLogger, LOG_LEVELS } from "../../runtime/log.ts";
import type { DefineCommand } from "../command.ts";
import { addFlags, type Flag, optionalText, text, toggle, valueFlag } from "../flags.ts";

/** A toggle that leaves the file's value alone unless it is given. */
function override(help: string, env?: string): Flag<boolean | undefined> {
  const flag = toggle(help, false, { env: env ? [env] : [] });
  return { ...flag, fallback: undefined, read: (texts) => (texts.length > 0 ? flag.read(texts) : undefined) };
}

/** Also takes zap's levels, in which a number is a depth of debugging. */
function logLevel(value: string): (typeof LOG_LEVELS)[number] {
  const name = /^[1-9]\d*$/.test(value) ? "debug" : value.toLowerCase().replace("panic", "error");
  const level = LOG_LEVELS.find((known) => known === name);
  if (!level) throw new Error(`expected one of ${LOG_LEVELS.join(", ")}`);
  return level;
}

const LOG_FORMAT = "Accepted, but logs are always JSON lines.";
/** Relabelling makes much short-lived garbage, so only the old generation is held back. */
const YOUNG_MEGABYTES = 32;
/** What a first sync allocates mostly stays, so collecting more often than at each doubling would find little. */
const OLD_GROWTH_PERCENT = 100;

const FLAGS = {
  configFile: text("The configuration file. It is read again when it changes.", "/conf/targetallocator.yaml"),
  kubeconfigPath: optionalText("A kubeconfig, for running outside a Pod.", { aliases: ["kubeconfig"] }),
  collectorNamespace: optionalText("The namespace of the collectors.", { env: ["OTELCOL_NAMESPACE"] }),
  listenAddr: optionalText("Where to serve HTTP. Without it: the file's listen_addr, or :8080."),
  enablePrometheusCrWatcher: override("Read ServiceMonitors, PodMonitors, Probes and ScrapeConfigs."),
  enableHttpsServer: override("Also serve HTTPS, with real credentials, to clients that show a certificate."),
  listenAddrHttps: optionalText("Where to serve HTTPS. Without it: the file's https.listen_addr, or :8443."),
  httpsCaFile: optionalText("The authority that clients' certificates must come from."),
  httpsTlsCertFile: optionalText("The server's certificate."),
  httpsTlsKeyFile: optionalText("The server's key."),
  allowInsecureAuthSecrets: override("Serve real credentials over plain HTTP.", "ALLOW_INSECURE_AUTH_SECRETS"),
  handoverOverlap: optionalText("How long a target that moves is served to its former collector too, such as 30s."),
  logLevel: valueFlag("<level>", `One of ${LOG_LEVELS.join(", ")}.`, "info", logLevel, { aliases: ["zap-log-level"] }),
  zapDevel: toggle(LOG_FORMAT, false, { hidden: true }),
  zapEncoder: optionalText(LOG_FORMAT, { hidden: true, aliases: ["zap-stacktrace-level", "zap-time-encoding"] }),
};

export const define: DefineCommand = (command) => {
  const read = addFlags(command, FLAGS);
  return async ({ environment, signal }) => {
    const flags = read(environment);
    keepHeapSmall(YOUNG_MEGABYTES, OLD_GROWTH_PERCENT);
    const log = createLogger(flags.logLevel);
    if (flags.zapDevel || flags.zapEncoder)
      log.info("Flags for the log's format have no effect: it is always JSON lines.");
    const overrides = {
      listen_addr: flags.listenAddr,
      kube_config_file_path: flags.kubeconfigPath,
      collector_namespace: flags.collectorNamespace,
      allow_insecure_auth_secrets: flags.allowInsecureAuthSecrets,
      handover_overlap: flags.handoverOverlap,
      prometheus_cr: { enabled: flags.enablePrometheusCrWatcher },
      https: {
        enabled: flags.enableHttpsServer,
        listen_addr: flags.listenAddrHttps,
        ca_file_path: flags.httpsCaFile,
        tls_cert_file_path: flags.httpsTlsCertFile,
        tls_key_file_path: flags.httpsTlsKeyFile,
      },
    };
    await runAllocator({ configFile: flags.configFile, overrides, environment, log, signal });
    return 0;
  };
};

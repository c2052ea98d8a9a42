// Puts the reloader together. What a run does not need is not loaded, since it runs on every node.
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Client } from "../../../kube/client.ts";
import { type ConnectionSource, loadConnection } from "../../../kube/connection.ts";
import { hasCode, messageOf } from "../../../kube/errors.ts";
import { aborted } from "../../../kube/time.ts";
import type { InstallMode } from "../../../runtime/crds/modes.ts";
import type { ListenAddress } from "../../../runtime/http.ts";
import type { Logger } from "../../../runtime/log.ts";
import { type ClusterSettings, ClusterSource } from "../sources/cluster.ts";
import { type FileSettings, fileSource } from "../sources/files.ts";
import type { Source } from "../sources/source.ts";
import { fluentdControl, type Load } from "./control.ts";
import { Reloader, type ReloaderSettings } from "./reloader.ts";
import { Validator, type ValidatorSettings } from "./validator.ts";

interface ConnectedSettings extends ClusterSettings {
  readonly connection: ConnectionSource;
  /** In place of the connection's own. */
  readonly server?: string;
  readonly installCrds: InstallMode;
}

export interface ServiceSettings {
  readonly source: FileSettings | ConnectedSettings;
  readonly reloader: ReloaderSettings;
  /** Write the files once, and return. */
  readonly once: boolean;
  readonly validator?: ValidatorSettings;
  readonly reloadTimeoutMs: number;
  readonly metrics?: ListenAddress;
}

async function installCrd(client: Client, mode: InstallMode, log: Logger): Promise<void> {
  const { installCrds } = await import("../../../runtime/crds/install.ts");
  const { FluentdConfig } = await import("../api/fluentd-config.ts");
  await installCrds([FluentdConfig], { client, log, mode }).catch((error: Error) => {
    if (!hasCode(error.cause ?? error, 403)) throw error;
    log.warn(
      { cause: messageOf(error.cause ?? error) },
      "The role does not allow writing the CRD, which stays as it is.",
    );
  });
}

async function clusterSource(settings: ConnectedSettings, log: Logger, signal: AbortSignal): Promise<Source> {
  const connection = await loadConnection(settings.connection);
  const client = Client.connect({ ...connection, server: settings.server ?? connection.server });
  if (settings.fluentdConfigs && settings.installCrds !== "false") await installCrd(client, settings.installCrds, log);
  if (!settings.node) log.info("K8S_NODE_NAME is not set, so the Pods of all nodes are watched.");
  return new ClusterSource(client, settings, log, signal);
}

/** Runs until the signal aborts, or with `once` until the files are written. */
export async function runReloader(settings: ServiceSettings, log: Logger, signal: AbortSignal): Promise<void> {
  const { outputFolder, rpcPort, monitorPort } = settings.reloader;
  const scratch = join(outputFolder, ".checks");
  rmSync(scratch, { recursive: true, force: true });
  mkdirSync(settings.validator ? scratch : outputFolder, { recursive: true });
  const validator = settings.validator && new Validator(settings.validator, scratch, log, signal);
  const control = { rpcPort, monitorPort, timeoutMs: settings.reloadTimeoutMs };
  const load: Load = rpcPort
    ? fluentdControl(control, () => validator?.usable ?? false, log, signal)
    : async () => "absent";
  const onVerdict =
    settings.metrics && (await (await import("./metrics.ts")).serveMetrics(settings.metrics, log, signal));
  const source =
    "folder" in settings.source
      ? fileSource(settings.source, outputFolder, log, signal)
      : await clusterSource(settings.source, log, signal);
  const reloader = new Reloader(settings.reloader, {
    source,
    validate: validator?.validate,
    load,
    onVerdict,
    log,
    signal,
  });
  const work = settings.once ? reloader.once() : reloader.run();
  await Promise.race([work, aborted(signal)]).catch((error: unknown) => {
    if (!signal.aborted) throw error;
  });
}

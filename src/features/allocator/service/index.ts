// The allocator service as a process runs it: the file, the listeners and the connection to Kubernetes.
import { Resolver } from "node:dns/promises";
import { readFile } from "node:fs/promises";
import { createServer, type Server } from "node:http";
import { dirname } from "node:path";
import { Client } from "../../../kube/client.ts";
import { loadConnection } from "../../../kube/connection.ts";
import { messageOf } from "../../../kube/errors.ts";
import { sameJson } from "../../../kube/json.ts";
import { aborted } from "../../../kube/time.ts";
import { follow } from "../../../kube/watch.ts";
import { YamlError } from "../../../kube/yaml.ts";
import { type ListenAddress, serve } from "../../../runtime/http.ts";
import type { Logger } from "../../../runtime/log.ts";
import { formatProblem } from "../../../runtime/problems.ts";
import { Allocator } from "./allocator.ts";
import { type Overrides, parseSettings, type Settings } from "./config/settings.ts";
import { mutualTlsServer } from "./http/mutual-tls.ts";
import { requestListener } from "./http/routes.ts";
import { repeat } from "./repeat.ts";

const POLL_MS = 10_000;
/** Longer than the 30 s between a collector's polls, so that it keeps its connections. */
const KEEP_ALIVE_MS = 120_000;
const FIXED_AT_START = ["listen_addr", "https", "kube_config_file_path"] as const;
const SUBJECT = "configuration file";

export interface ServiceOptions {
  readonly configFile: string;
  readonly overrides: Overrides;
  readonly environment: NodeJS.ProcessEnv;
  readonly log: Logger;
  readonly signal: AbortSignal;
}

function fileFault(path: string, error: unknown): string {
  const line = error instanceof YamlError && error.line ? `:${error.line}` : "";
  return `${path}${line}: ${messageOf(error).replace(/\.?$/, ".")}`;
}

function followFile(allocator: Allocator, firstText: string, options: ServiceOptions): Promise<void> {
  const { configFile, overrides, environment, log, signal } = options;
  const first = allocator.settings;
  let lastText: string | undefined = firstText;
  allocator.problems.set(SUBJECT, first.warnings.map(formatProblem));
  return repeat({ intervalMs: POLL_MS, directories: [dirname(configFile)], signal }, async () => {
    const previous = lastText;
    lastText = undefined;
    try {
      lastText = await readFile(configFile, "utf8");
      if (lastText === previous || signal.aborted) return true;
      // An editor empties a file before it writes it, and flags can make up for all that a file must say.
      if (lastText.trim() === "") throw new Error("it is empty");
      const settings = parseSettings(lastText, overrides, environment, allocator.settings);
      const fixed = FIXED_AT_START.filter((key) => !sameJson(settings[key], first[key]));
      allocator.configure({ ...settings, https: first.https });
      allocator.metrics.countEvent("EventSourceConfigMap");
      allocator.problems.set(SUBJECT, [
        ...settings.warnings.map(formatProblem),
        ...fixed.map((key) => `${key} has changed, but is read only at start. Restart the allocator.`),
      ]);
      log.info({ file: configFile }, "The configuration has been reloaded.");
    } catch (error) {
      allocator.problems.set(SUBJECT, [`${fileFault(configFile, error)} The last good configuration is still in use.`]);
    }
    return true;
  });
}

async function readFirst({ configFile, overrides, environment }: ServiceOptions): Promise<[string, Settings]> {
  try {
    const text = await readFile(configFile, "utf8");
    return [text, parseSettings(text, overrides, environment)];
  } catch (cause) {
    throw new Error(fileFault(configFile, cause), { cause });
  }
}

/** Serves until the signal aborts. @throws if the first configuration cannot be used. */
export async function runAllocator(options: ServiceOptions): Promise<void> {
  const { environment, log, signal } = options;
  const [text, settings] = await readFirst(options);
  const connection = await loadConnection({ kubeconfig: settings.kube_config_file_path, environment });
  const client = Client.connect(connection);
  const allocator = new Allocator(settings, {
    client,
    follow: (kind, selection, follower) => follow(client, kind, selection, follower),
    names: {
      resolver: new Resolver({ timeout: 2000, tries: 2 }),
      resolvConf: await readFile("/etc/resolv.conf", "utf8").catch(() => ""),
    },
    podNamespace: connection.podNamespace,
    log,
  });
  const listen = async (scheme: string, server: Server, address: ListenAddress): Promise<void> => {
    server.keepAliveTimeout = KEEP_ALIVE_MS;
    log.info({ server: scheme, port: await serve(server, address, signal) }, "Listening.");
  };
  try {
    allocator.metrics.includeProcess();
    if (settings.https.enabled) {
      const server = await mutualTlsServer(
        settings.https,
        requestListener(allocator, true, log),
        allocator.problems,
        signal,
      );
      await listen("https", server, settings.https.listen_addr);
    }
    await listen("http", createServer(requestListener(allocator, false, log)), settings.listen_addr);
    void followFile(allocator, text, options);
    await aborted(signal);
  } finally {
    allocator.close();
    client.close();
  }
}

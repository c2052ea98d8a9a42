// The real collector as a local process, on generated configs.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { SIGNALS } from "../../../src/features/routing/api/names.ts";
import { assemble } from "../../../src/features/routing/config/compile.ts";
import { INPUT_KEY } from "../../../src/features/routing/config/ottl.ts";
import type { KubeObject } from "../../../src/kube/objects.ts";
import { freePort } from "../../../src/sandbox/network.ts";
import { program } from "../programs.ts";
import { eventually } from "../wait.ts";
import { resolveAll } from "./objects.ts";

const ENVIRONMENT = { POD_IP: "127.0.0.1", NODE_IP: "127.0.0.1", NODE_NAME: "node", CANARY: "expanded" };

async function configFlags(parts: readonly string[]): Promise<{ flags: string[]; remove(): Promise<void> }> {
  const directory = await mkdtemp(join(tmpdir(), "signalbox-routing-"));
  await Promise.all(parts.map((part, i) => writeFile(join(directory, `${i}.json`), part)));
  return {
    flags: parts.map((_, i) => `--config=file:${join(directory, `${i}.json`)}`),
    remove: () => rm(directory, { recursive: true }),
  };
}

/** Rejects with what the collector has against the config. */
export async function validate(parts: readonly string[]): Promise<void> {
  const { flags, remove } = await configFlags(parts);
  await promisify(execFile)(await program("otelcol"), ["validate", ...flags], { env: ENVIRONMENT }).finally(remove);
}

/** The resource attributes with which data leaves the first half of an agent. */
export function stamp(namespace: string, input = "otlp"): Record<string, string> {
  return { "k8s.namespace.name": namespace, [INPUT_KEY]: input };
}

/** The second half of an agent for these objects. It takes data that is stamped already, and so needs no cluster. */
export function deliveryConfig(objects: readonly KubeObject[], partBytes?: number): string[] {
  const { fleet, destinations } = resolveAll(objects);
  const sources = SIGNALS.map((signal) => ({ signal, receiver: { id: "otlp", config: {} }, processors: [] }));
  return assemble("agent", sources, destinations, fleet).toParts(partBytes);
}

export interface LocalCollector {
  readonly pid: number;
  /** For OTLP over HTTP. */
  readonly endpoint: string;
  ownMetrics(): Promise<string>;
  /** Lets it send what it holds, so that afterwards nothing more can arrive anywhere. */
  drain(): Promise<void>;
  kill(): Promise<void>;
}

/** Runs a config whose receiver is `otlp`, with its listeners moved to free ports. Resolves once it is ready. */
export async function startCollector(parts: readonly string[]): Promise<LocalCollector> {
  const [otlp, health, metrics] = await Promise.all([freePort(), freePort(), freePort()]);
  const listeners = {
    receivers: { otlp: { protocols: { http: { endpoint: `127.0.0.1:${otlp}` } } } },
    extensions: { health_check: { endpoint: `127.0.0.1:${health}` } },
    service: {
      telemetry: {
        metrics: { readers: [{ pull: { exporter: { prometheus: { host: "127.0.0.1", port: metrics } } } }] },
      },
    },
  };
  const { flags, remove } = await configFlags([...parts, JSON.stringify(listeners)]);
  const child = spawn(await program("otelcol"), flags, { env: ENVIRONMENT, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(child, "close");
  let log = "";
  child.stderr.on("data", (chunk) => {
    log = `${log}${chunk}`.slice(-4000);
  });
  const stop = async (signal: NodeJS.Signals): Promise<void> => {
    child.kill(signal);
    await exited;
  };
  try {
    const started = await eventually(async () => {
      if (child.exitCode !== null) return false;
      const { status } = await fetch(`http://127.0.0.1:${health}`, { method: "HEAD" });
      if (status !== 200) throw new Error(`The collector is not ready: ${log}`);
      return true;
    });
    if (!started) throw new Error(`The collector exited: ${await exited.then(() => log)}`);
  } catch (error) {
    await stop("SIGKILL");
    throw error;
  } finally {
    await remove();
  }
  return {
    pid: child.pid ?? 0,
    endpoint: `http://127.0.0.1:${otlp}`,
    ownMetrics: async () => (await fetch(`http://127.0.0.1:${metrics}/metrics`)).text(),
    drain: () => stop("SIGTERM"),
    kill: () => stop("SIGKILL"),
  };
}

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf } from "../../../kube/errors.ts";
import { isDnsLabel } from "../../../kube/objects.ts";
import type { Logger } from "../../../runtime/log.ts";
import { formatComplaint } from "../compile/draft.ts";
import { Folder } from "../output/folder.ts";
import type { Source } from "./source.ts";

export interface FileSettings {
  readonly folder: string;
  /** Zero reads the folder once. */
  readonly intervalMs: number;
}

const STATUS_FILE = /^ns-(.+)\.status$/;

/** One `<namespace>.conf` for each namespace. An error goes to `ns-<namespace>.status` in the output folder. */
export function fileSource(
  { folder, intervalMs }: FileSettings,
  outputFolder: string,
  log: Logger,
  signal: AbortSignal,
): Source {
  const statuses = new Folder(outputFolder, STATUS_FILE);
  const misnamed = new Set<string>();
  let texts = new Map<string, string>();

  const readFolder = (): Map<string, string> => {
    const found = new Map<string, string>();
    for (const file of readdirSync(folder)) {
      if (!file.endsWith(".conf") || !statSync(join(folder, file), { throwIfNoEntry: false })?.isFile()) continue;
      const namespace = file.slice(0, -".conf".length);
      if (isDnsLabel(namespace)) found.set(namespace, readFileSync(join(folder, file), "utf8"));
      else if (!misnamed.has(file)) {
        misnamed.add(file);
        log.warn({ file }, "The file is not named after a namespace, and is skipped.");
      }
    }
    return found;
  };

  return {
    async start(changes) {
      const poll = (): void => {
        const before = texts;
        texts = readFolder();
        for (const name of new Set([...before.keys(), ...texts.keys()])) {
          if (before.get(name) !== texts.get(name)) changes.config(name);
        }
      };
      poll();
      for (const file of statuses.names()) changes.config(file.replace(STATUS_FILE, "$1"));
      if (intervalMs === 0) return;
      const timer = setInterval(() => {
        try {
          poll();
        } catch (error) {
          log.error(`The configs cannot be read, so the last ones stay: ${messageOf(error)}`);
        }
      }, intervalMs);
      signal.addEventListener("abort", () => clearInterval(timer), { once: true });
    },
    async read(namespace) {
      const text = texts.get(namespace);
      return text === undefined
        ? undefined
        : { uid: "", documents: [{ kind: "File", name: `${namespace}.conf`, text }] };
    },
    secret: async () => ({ unavailable: "cannot be read, since the configs come from files" }),
    keepSecrets: () => undefined,
    writers: () => ({ labels: {}, writers: [] }),
    report: (namespace, { error }) => statuses.set(`ns-${namespace}.status`, error && `${formatComplaint(error)}\n`),
    flush: async () => undefined,
  };
}

// Asks a real Fluentd, in a dry run that starts no plugin, whether it accepts the namespaces' rules.
import { spawn } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../../kube/errors.ts";
import type { Logger } from "../../../runtime/log.ts";
import { printConfig } from "../syntax/print.ts";
import { isRule, plain, type Section, section } from "../syntax/tree.ts";

export interface ValidatorSettings {
  /** The program and its first arguments. */
  readonly command: readonly string[];
  readonly timeoutMs: number;
  readonly environment: NodeJS.ProcessEnv;
}

export interface Objection {
  readonly message: string;
  readonly at?: number;
  /** A busy node may be the cause, so it is worth asking again. */
  readonly timedOut?: boolean;
}

/** `unchecked` if Fluentd cannot be run here. */
export type Judgement = "accepted" | "unchecked" | Objection;

export type Validate = (namespace: string, trial: Section) => Promise<Judgement>;

interface Job {
  readonly namespace: string;
  readonly text: string;
  resolve(judgement: Judgement): void;
}

interface Run {
  /** Why the run as a whole failed. */
  readonly failure?: Objection;
  readonly objections: ReadonlyMap<string, Objection>;
}

export const LARGEST_BATCH = 200;
/** So that one config that hangs does not hold up the others. */
const MOST_RUNS_AT_ONCE = 2;
const LONGEST_OUTPUT = 1 << 20;
const LONGEST_MESSAGE = 400;
const ORIGIN = "signalbox_origin";
const OBJECTIONS = "objections.json";

/**
 * Fluentd stops at the first rule that it refuses. With this it names that rule and goes on, so one run judges many.
 * The verdicts go to a file, since plugins print a config's own text, which could pass for a verdict or crowd one out.
 */
const REPORTER = `require 'fluent/root_agent'
require 'json'
Fluent::Agent.prepend(reporter = Module.new)
Fluent::RootAgent.prepend(reporter)
objections = {}
%i[add_match add_filter add_source].each do |step|
  reporter.define_method(step) do |*args|
    super(*args)
  rescue StandardError, ScriptError => error
    origin = args.last.fetch('${ORIGIN}') { raise error }
    namespace, at = origin.split(':')
    next if objections.key?(namespace)
    objections[namespace] = [at.to_i, error.message.dup.force_encoding('UTF-8').scrub[0, ${LONGEST_MESSAGE * 10}]]
    File.write(File.join(__dir__, '${OBJECTIONS}'), JSON.generate(objections))
  end
end
`;

function withOrigins(owner: Section, namespace: string): Section {
  const children = owner.children.map((child) => {
    if (child.name === "label") return withOrigins(child, namespace);
    if (!isRule(child) && child.name !== "source") return child;
    const origin = { key: plain(ORIGIN), value: plain(`${namespace}:${child.at}`), at: child.at };
    return { ...child, parameters: new Map(child.parameters).set(ORIGIN, origin) };
  });
  return { ...owner, children };
}

/** The first line, without what differs from one run to the next: all nodes must arrive at the same status. */
function steady(message: string, folder: string): string {
  const [line = ""] = message.trim().split("\n");
  return line
    .replaceAll(`${folder}/`, "")
    .replace(/^.*? \[(error|fatal)\]: /, "")
    .replace(/:?0x[\da-f]{8,}/g, "")
    .slice(0, LONGEST_MESSAGE);
}

async function readObjections(folder: string): Promise<Map<string, Objection>> {
  const reports: Record<string, [at: number, message: string]> = JSON.parse(
    await readFile(join(folder, OBJECTIONS), "utf8"),
  );
  return new Map(
    Object.entries(reports).map(([namespace, [at, message]]) => [
      namespace,
      { message: `Fluentd refuses this: ${steady(message, folder)}`, at },
    ]),
  );
}

export class Validator {
  readonly #settings: ValidatorSettings;
  readonly #scratch: string;
  readonly #log: Logger;
  readonly #signal: AbortSignal;
  readonly #fresh: Job[] = [];
  /** Halves of batches that failed as a whole. */
  readonly #halves: Job[][] = [];
  #running = 0;
  #works: Promise<boolean> | undefined;
  #broken = false;

  /** @param scratch a folder for its temporary files. */
  constructor(settings: ValidatorSettings, scratch: string, log: Logger, signal: AbortSignal) {
    this.#settings = settings;
    this.#scratch = scratch;
    this.#log = log;
    this.#signal = signal;
  }

  /** False once Fluentd has proved not to run here. */
  get usable(): boolean {
    return !this.#broken;
  }

  /** Whatever is asked in one turn of the event loop, or while Fluentd is busy, shares one run. */
  readonly validate: Validate = (namespace, trial) =>
    new Promise((resolve) => {
      const text = printConfig(withOrigins(trial, namespace));
      if (this.#broken) resolve("unchecked");
      else if (this.#fresh.push({ namespace, text, resolve }) === 1) setImmediate(() => this.#next());
    });

  #next(): void {
    while (this.#running < MOST_RUNS_AT_ONCE && this.#fresh.length + this.#halves.length > 0) {
      const batch = this.#fresh.length > 0 ? this.#fresh.splice(0, LARGEST_BATCH) : (this.#halves.shift() ?? []);
      this.#running += 1;
      void this.#judge(batch).finally(() => {
        this.#running -= 1;
        this.#next();
      });
    }
  }

  async #judge(batch: readonly Job[]): Promise<void> {
    const { failure, objections } = await this.#run(batch.map(({ text }) => text).join(""));
    if (this.#signal.aborted) return;
    if (!failure) for (const job of batch) job.resolve(objections.get(job.namespace) ?? "accepted");
    else if (!(await this.#canRun())) for (const job of batch) job.resolve("unchecked");
    else if (batch.length === 1) batch[0]?.resolve(failure);
    else this.#halves.push(batch.slice(0, batch.length >> 1), batch.slice(batch.length >> 1));
  }

  /** Tells a fault of the installation from a tenant's, by a config that nothing can be wrong with. */
  #canRun(): Promise<boolean> {
    const harmless = printConfig(section("", "", {}, [section("match", "**", { "@type": "null" })]));
    this.#works ??= this.#run(harmless).then(({ failure }) => {
      this.#works = undefined;
      if (failure && !failure.timedOut && !this.#broken && !this.#signal.aborted) {
        this.#broken = true;
        this.#log.warn(
          { cause: failure.message },
          "--fluentd-binary does not run, so Fluentd does not check the configs.",
        );
      }
      return !this.#broken;
    });
    return this.#works;
  }

  async #run(config: string): Promise<Run> {
    let folder = "";
    try {
      folder = await mkdtemp(join(this.#scratch, "check-"));
      const [configFile, reporterFile] = [join(folder, "fluent.conf"), join(folder, "reporter.rb")];
      await Promise.all([
        writeFile(configFile, config),
        writeFile(reporterFile, REPORTER),
        writeFile(join(folder, OBJECTIONS), "{}"),
      ]);
      const { code, output } = await this.#execute(["--dry-run", "-qq", "-r", reporterFile, "-c", configFile]);
      if (code === 0) return { objections: await readObjections(folder) };
      const seconds = this.#settings.timeoutMs / 1000;
      const failure =
        code === "timeout"
          ? {
              message: `Fluentd did not finish checking this within ${seconds} s. Remove what makes it wait.`,
              timedOut: true,
            }
          : { message: `Fluentd refuses this: ${steady(output, folder) || `it exits with ${code}`}` };
      return { failure, objections: new Map() };
    } catch (error) {
      return { failure: { message: messageOf(error) }, objections: new Map() };
    } finally {
      if (folder) await rm(folder, { recursive: true, force: true });
    }
  }

  #execute(args: readonly string[]): Promise<{ code: number | string; output: string }> {
    const { command, timeoutMs, environment } = this.#settings;
    const [program = "", ...leading] = command;
    return new Promise((resolve, reject) => {
      // In a process group of its own, so that whatever a config's Ruby starts ends with it.
      const child = spawn(program, [...leading, ...args], {
        env: environment,
        detached: true,
        stdio: ["ignore", "pipe", "pipe"],
      });
      let output = "";
      for (const stream of [child.stdout, child.stderr]) {
        stream.setEncoding("utf8").on("data", (chunk: string) => {
          if (output.length < LONGEST_OUTPUT) output += chunk;
        });
      }
      const finish = (): void => {
        clearTimeout(timer);
        this.#signal.removeEventListener("abort", kill);
      };
      const kill = (): void => {
        finish();
        try {
          if (child.pid) process.kill(-child.pid, "SIGKILL");
        } catch {
          // It has just ended by itself.
        }
        resolve({ code: "timeout", output });
      };
      const timer = setTimeout(kill, timeoutMs);
      this.#signal.addEventListener("abort", kill);
      child.on("error", reject).on("close", (code, signal) => {
        finish();
        resolve({ code: code ?? signal ?? "", output });
      });
    });
  }
}

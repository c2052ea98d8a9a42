// Flags as a typed table. A flag's name is its key in kebab case, and it also reads SIGNALBOX_<NAME>.
import { type Command, Option } from "commander";
import { messageOf } from "../kube/errors.ts";
import { parseDuration } from "../kube/time.ts";
import { type ListenAddress, parseListenAddress } from "../runtime/http.ts";

/** The command line is wrong. The program exits with 2. */
export class UsageError extends Error {}

interface FlagOptions {
  /** One letter. */
  readonly short?: string;
  /** Other spellings, without their dashes. */
  readonly aliases?: readonly string[];
  /** Other environment variables. */
  readonly env?: readonly string[];
  readonly hidden?: boolean;
}

export interface Flag<T> extends FlagOptions {
  readonly help: string;
  /** `<name>` for a value that must follow, `[name]` for one that may. */
  readonly placeholder: string;
  /** The text that stands in when the flag is not given. */
  readonly fallback?: string;
  /** Gets each occurrence, in order. Throws an Error that says what was expected. */
  read(texts: readonly string[]): T;
}

export type Flags = Readonly<Record<string, Flag<unknown>>>;
export type Values<F extends Flags> = { readonly [Key in keyof F]: ReturnType<F[Key]["read"]> };

function expected(what: string): never {
  throw new Error(`expected ${what}`);
}

/** A flag with a default, of which the last occurrence counts. */
export function valueFlag<T>(
  placeholder: string,
  help: string,
  fallback: string,
  parse: (text: string) => T,
  options?: FlagOptions,
): Flag<T> {
  return { ...options, help, placeholder, fallback, read: (texts) => parse(texts.at(-1) ?? fallback) };
}

export function text(help: string, fallback: string, options?: FlagOptions): Flag<string> {
  return valueFlag("<text>", help, fallback, String, options);
}

export function optionalText(help: string, options?: FlagOptions): Flag<string | undefined> {
  return valueFlag("<text>", help, "", (value) => value || undefined, options);
}

/** `--flag`, `--flag=true` or `--flag=false`. */
export function toggle(help: string, fallback: boolean, options?: FlagOptions): Flag<boolean> {
  const parse = (value: string): boolean =>
    /^(1|t|true)$/i.test(value) || (/^(0|f|false)$/i.test(value) ? false : expected("true or false"));
  return valueFlag("[boolean]", help, String(fallback), parse, options);
}

export function count(
  help: string,
  fallback: number,
  options?: FlagOptions & { readonly least?: number },
): Flag<number> {
  const least = options?.least ?? 0;
  const parse = (value: string): number =>
    /^\d+$/.test(value) && Number(value) >= least ? Number(value) : expected(`a whole number, ${least} or more`);
  return valueFlag("<number>", help, String(fallback), parse, options);
}

/** Its value is in milliseconds. */
export function duration(help: string, fallback: string, options?: FlagOptions): Flag<number> {
  const parse = (value: string): number => parseDuration(value) ?? expected("a duration such as 30s or 10m");
  return valueFlag("<duration>", help, fallback, parse, options);
}

export function choice<const T extends string>(
  help: string,
  choices: readonly T[],
  fallback: NoInfer<T>,
  options?: FlagOptions,
): Flag<T> {
  const parse = (value: string): T =>
    choices.find((item) => item === value) ?? expected(`one of ${choices.join(", ")}`);
  return valueFlag(`<${choices.join("|")}>`, help, fallback, parse, options);
}

/** `host:port`; `0` or nothing turns the listener off. */
export function address(help: string, fallback: string, options?: FlagOptions): Flag<ListenAddress | undefined> {
  const parse = (value: string): ListenAddress | undefined =>
    value === "" || value === "0" ? undefined : (parseListenAddress(value) ?? expected("host:port, :port or 0"));
  return valueFlag("<address>", help, fallback, parse, options);
}

/** Every occurrence, whole. */
export function repeated(help: string, options?: FlagOptions): Flag<readonly string[]> {
  return { ...options, help, placeholder: "<text>", read: (texts) => texts };
}

/** Every occurrence, split at commas. */
export function list(help: string, options?: FlagOptions): Flag<readonly string[]> {
  const read = (texts: readonly string[]): string[] =>
    texts.flatMap((value) => value.split(",").map((item) => item.trim())).filter(Boolean);
  return { ...options, help, placeholder: "<a,b>", read };
}

export const nameOf = (key: string): string => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

export function variablesOf(key: string, flag: Flag<unknown>): string[] {
  return [`SIGNALBOX_${nameOf(key).toUpperCase().replaceAll("-", "_")}`, ...(flag.env ?? [])];
}

/** Reads a table of flags from what was given on the command line, by key, and then from the environment. */
export function readFlags<F extends Flags>(
  flags: F,
  given: ReadonlyMap<string, readonly string[]>,
  environment: NodeJS.ProcessEnv,
): Values<F> {
  const entries = Object.entries(flags).map(([key, flag]) => {
    const variable = given.has(key) ? undefined : variablesOf(key, flag).find((name) => environment[name]);
    try {
      return [key, flag.read(given.get(key) ?? (variable ? [environment[variable] ?? ""] : []))];
    } catch (cause) {
      throw new UsageError(`${variable ?? `--${nameOf(key)}`}: ${messageOf(cause)}`, { cause });
    }
  });
  return Object.fromEntries(entries) as Values<F>;
}

/** Declares the flags on a command. The function returned gives their values once the command line is parsed. */
export function addFlags<F extends Flags>(command: Command, flags: F): (environment: NodeJS.ProcessEnv) => Values<F> {
  const given = new Map<string, string[]>();
  for (const [key, flag] of Object.entries(flags)) {
    const help = flag.fallback ? `${flag.help} (default: ${flag.fallback})` : flag.help;
    for (const [i, name] of [nameOf(key), ...(flag.aliases ?? [])].entries()) {
      const short = flag.short && i === 0 ? `-${flag.short}, ` : "";
      command.addOption(
        new Option(`${short}--${name} ${flag.placeholder}`, help).hideHelp(i > 0 || flag.hidden === true),
      );
      command.on(`option:${name}`, (value: string | null) =>
        given.set(key, [...(given.get(key) ?? []), value ?? "true"]),
      );
    }
  }
  return (environment) => readFlags(flags, given, environment);
}

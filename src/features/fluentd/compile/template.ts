// The part of Go's templates that configs need: the namespace's name, and keys of its Secrets.
import { isDnsSubdomain } from "../../../kube/objects.ts";
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { Scanner } from "../syntax/scanner.ts";

/** A Secret's value never enters the text. A marker does, and is filled in once the text is parsed. */
export interface SecretReference {
  readonly name: string;
  readonly key: string;
  readonly decoded: boolean;
  readonly trimmed?: boolean;
  readonly quoted?: boolean;
}

export interface Rendered {
  readonly text: string;
  /** By the number in their markers. `at` is an offset into the rendered text. */
  readonly references: readonly (SecretReference & { readonly at: number })[];
  /** The offset in the template that an offset in the rendered text came from. */
  origin(at: number): number;
}

/** A Secret, or its `data`, on the way to one of its keys. */
interface SecretPart {
  readonly secret: string;
  readonly part: "object" | "data";
}

type Value = string | SecretPart | SecretReference;

export const SECRET_MARKER = /\uE000(\d+)\uE001/g;

const DEEPEST_BRACKETS = 8;
const STRING = /"[^"\\\n]*"|`[^`]*`/y;
const FIELD = /\.\w+/y;
const WORD = /[a-zA-Z]\w*/y;
const VARIABLE = /\$\w+/y;
const ASSIGNMENT = /\$\w+\s*:?=/y;
const COMMENT = /\/\*.*?\*\//sy;
const END_OF_COMMAND = "|)}-";
const SUPPORTED =
  'Templates may use .Values.Namespace, secret "name" "key", and k8sLookup of a Secret in this namespace.';

const isReference = (value: Value | undefined): value is SecretReference => typeof value === "object" && "key" in value;

function member(owner: Value | undefined, name: Value | undefined): Value | undefined {
  if (typeof owner !== "object" || isReference(owner) || typeof name !== "string") return undefined;
  if (owner.part === "data") return { name: owner.secret, key: name, decoded: false };
  return name === "data" ? { ...owner, part: "data" } : undefined;
}

function secretNamed(name: Value | undefined): SecretPart | undefined {
  return typeof name === "string" && isDnsSubdomain(name) ? { secret: name, part: "object" } : undefined;
}

function decode(value: Value | undefined): Value | undefined {
  return isReference(value) && !value.decoded ? { ...value, decoded: true } : undefined;
}

/** Each gives undefined for arguments that it does not support. */
const FUNCTIONS = new Map<string, (args: Value[], namespace: string) => Value | undefined>([
  ["secret", ([name, key]) => decode(member(member(secretNamed(name), "data"), key))],
  ["k8sLookup", ([kind, where, name], own) => (kind === "Secret.v1" && where === own ? secretNamed(name) : undefined)],
  ["index", ([owner, ...names]) => names.reduce<Value | undefined>(member, owner)],
  ["b64dec", ([value]) => decode(value)],
  ["trim", ([value]) => (isReference(value) ? { ...value, trimmed: true } : undefined)],
  ["quote", ([value]) => (isReference(value) ? { ...value, quoted: true } : quoteText(value))],
]);

function quoteText(value: Value | undefined): string | undefined {
  return typeof value === "string" && !value.includes('"') ? `"${value}"` : undefined;
}

class Evaluator {
  readonly #scanner: Scanner;
  readonly #namespace: string;
  readonly #variables = new Map<string, Value>();
  #start = 0;

  constructor(scanner: Scanner, namespace: string) {
    this.#scanner = scanner;
    this.#namespace = namespace;
  }

  /** Takes one `{{ ... }}`, with the whitespace that a `-}}` removes, and gives what it prints. */
  action(): string | SecretReference {
    const scanner = this.#scanner;
    this.#start = scanner.at;
    scanner.take(/\{\{(-\s)?\s*/y);
    const variable = /\$\w+/.exec(scanner.take(ASSIGNMENT))?.[0];
    const value = scanner.take(COMMENT) ? "" : this.#pipeline(0);
    if (!scanner.take(/\s*(-\}\}\s*|\}\})/y)) this.#unsupported();
    if (variable === undefined) return typeof value === "string" || isReference(value) ? value : this.#unsupported();
    this.#variables.set(variable, value);
    return "";
  }

  #pipeline(depth: number): Value {
    let piped: Value[] = [];
    do piped = [this.#command(piped, depth)];
    while (this.#scanner.accept("|"));
    return piped[0] ?? this.#unsupported();
  }

  #command(piped: Value[], depth: number): Value {
    const scanner = this.#scanner;
    scanner.whitespace();
    const name = scanner.take(WORD);
    const args: Value[] = [];
    for (scanner.whitespace(); !END_OF_COMMAND.includes(scanner.peek()); scanner.whitespace()) {
      args.push(this.#operand(depth));
    }
    args.push(...piped);
    const alone = name === "" && args.length === 1 ? args[0] : undefined;
    return alone ?? FUNCTIONS.get(name)?.(args, this.#namespace) ?? this.#unsupported();
  }

  #operand(depth: number): Value {
    const scanner = this.#scanner;
    if (scanner.take(/\$?\.Values\.Namespace\b/y)) return this.#namespace;
    const text = scanner.take(STRING);
    if (text) return text.slice(1, -1);
    let value = this.#variables.get(scanner.take(VARIABLE));
    if (value === undefined && depth < DEEPEST_BRACKETS && scanner.accept("(")) {
      value = this.#pipeline(depth + 1);
      if (!scanner.accept(")")) this.#unsupported();
    }
    for (let field = scanner.take(FIELD); field; field = scanner.take(FIELD)) value = member(value, field.slice(1));
    return value ?? this.#unsupported();
  }

  #unsupported(): never {
    const { text } = this.#scanner;
    const end = text.indexOf("}}", this.#start);
    const action = text.slice(this.#start, end < 0 ? undefined : end + 2);
    throw new ConfigError(this.#start, `the template ${excerpt(action)} is not supported`, SUPPORTED);
  }
}

/** @throws ConfigError at an offset into the template. */
export function renderTemplate(template: string, namespace: string, longest: number): Rendered {
  const reservedAt = template.indexOf("\uE000");
  if (reservedAt >= 0) throw new ConfigError(reservedAt, "the character U+E000 is reserved", "Remove it.");
  const scanner = new Scanner(template);
  const evaluator = new Evaluator(scanner, namespace);
  const references: (SecretReference & { at: number })[] = [];
  const pieces = [{ at: 0, from: 0 }];
  let text = "";
  for (let start = template.indexOf("{{"); start >= 0; start = template.indexOf("{{", scanner.at)) {
    const before = template.slice(scanner.at, start);
    text += /^-\s/.test(template.slice(start + 2, start + 4)) ? before.trimEnd() : before;
    scanner.at = start;
    const value = evaluator.action();
    if (typeof value === "string") text += value;
    else {
      const marker = `\uE000${references.push({ ...value, at: text.length }) - 1}\uE001`;
      text += value.quoted ? `"${marker}"` : marker;
    }
    if (text.length > longest) throw new ConfigError(start, "the templates make the config too long", "Shorten it.");
    pieces.push({ at: text.length, from: scanner.at });
  }
  const origin = (at: number): number => {
    const piece = pieces.findLast((one) => one.at <= at) ?? { at: 0, from: 0 };
    return piece.from + at - piece.at;
  };
  return { text: text + template.slice(scanner.at), references, origin };
}

// Whatever is not embedded Ruby is printed from its value, in a form that every Fluentd version reads as that value.
import { INCLUDE, type Literal, type Section } from "./tree.ts";

const ESCAPES: Readonly<Record<string, string>> = { "\n": "n", "\r": "r", "\t": "t", "\f": "f", "\b": "b", "\0": "0" };
const UNSAFE_KEY = /^$|^["'<]|[\s#\p{Cc}]|^include$/u;
const UNSAFE_VALUE = /^$|^["'[{ ]| $|[#\p{Cc}]/u;
const UNSAFE_JSON = /#/;
const UNSAFE_ARG = /^["' ]| $|[#>\p{Cc}]/u;

function literal({ text, source, form }: Literal, unsafe: RegExp): string {
  if (form === "ruby") return source;
  if (!unsafe.test(text)) return text;
  return `"${text.replace(/["\\#\n\r\t\f\b\0]/g, (char) => `\\${ESCAPES[char] ?? char}`)}"`;
}

function printBody({ parameters, children }: Pick<Section, "parameters" | "children">, indent: string): string {
  let text = "";
  for (const { key, value } of parameters.values()) {
    // With a value, even an empty one, Fluentd would refuse an unknown `@` key, or act on it.
    const valueless = value.text === "" && key.text.startsWith("@");
    const printed = valueless ? "" : ` ${literal(value, value.form === "json" ? UNSAFE_JSON : UNSAFE_VALUE)}`;
    text += `${indent}${literal(key, UNSAFE_KEY)}${printed}\n`;
  }
  for (const child of children) {
    const { name, arg } = child;
    if (name === INCLUDE) text += `${indent}${INCLUDE} ${literal(arg, UNSAFE_VALUE)}\n`;
    else {
      const tag = arg.text === "" ? name : `${name} ${literal(arg, UNSAFE_ARG)}`;
      text += `${indent}<${tag}>\n${printBody(child, `${indent}  `)}${indent}</${name}>\n`;
    }
  }
  return text;
}

export function printConfig(root: Section): string {
  return printBody(root, "");
}

export function printSections(children: Section[]): string {
  return printBody({ parameters: new Map(), children }, "");
}

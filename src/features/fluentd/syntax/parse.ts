// Fluentd's configuration grammar. Nothing is evaluated: embedded Ruby stays text, and includes are not followed.
import { excerpt } from "./errors.ts";
import { bare, quoted, trimBlanksAtEnd, value } from "./literals.ts";
import { Scanner } from "./scanner.ts";
import { INCLUDE, plain, type Section, section } from "./tree.ts";

export const DEEPEST_NESTING = 16;
export const MOST_SECTIONS = 5000;

const NAME = /\w+/y;
const KEY = /[^ \t\r\n]+/y;
const BARE_ARG = /[^>\n]*/y;
const RESERVED_KEYS = new Set(["@type", "@id", "@label", "@log_level"]);
/** Elsewhere Fluentd only warns of an unknown key that starts with `@`. */
const STRICT_ABOUT_KEYS = new Set(["", "match", "source", "filter", "system"]);

function openingTag(scanner: Scanner): Section {
  const at = scanner.at++;
  const name = scanner.take(NAME) || scanner.fail("a section has no name", "Write <name> or <name argument>.", at);
  scanner.spacing();
  const arg = quoted(scanner) ?? plain(trimBlanksAtEnd(scanner.take(BARE_ARG).replace(/\r$/, "")));
  scanner.spacing();
  if (!scanner.accept(">")) scanner.fail(`the tag ${excerpt(`<${name}`)} is not closed`, "Add the >.", at);
  scanner.endOfLine("a tag");
  return { name, arg, parameters: new Map(), children: [], at };
}

function closingTag(scanner: Scanner, open: Section): void {
  const at = scanner.at;
  scanner.at += 2;
  const name = scanner.take(NAME);
  scanner.spacing();
  if (!scanner.accept(">")) scanner.fail("an end tag is not closed", "Write </name>.", at);
  scanner.endOfLine("a tag");
  const tag = excerpt(`</${name}>`);
  if (open.name === "") scanner.fail(`${tag} ends no section`, "Remove it.", at);
  if (name !== open.name) scanner.fail(`${tag} ends the wrong section`, `Write ${excerpt(`</${open.name}>`)}.`, at);
}

function parameter(scanner: Scanner, owner: Section): void {
  const at = scanner.at;
  const key = quoted(scanner) ?? plain(scanner.take(KEY));
  const gap = scanner.whitespace();
  const ended = scanner.peek() === "";
  if (gap === "" && !ended) scanner.fail("a quoted key runs into its value", "Put a space between them.");
  const includes = owner.name === "" && (key.source === "include" || key.source === INCLUDE);
  if (!includes && (ended || gap.includes("\n"))) {
    owner.parameters.set(key.text, { key, value: plain(""), at });
    return;
  }
  if (includes || key.text === INCLUDE) {
    owner.children.push({ ...section(INCLUDE, "", {}, [], at), arg: quoted(scanner) ?? bare(scanner) });
  } else if (key.text.startsWith("@") && !RESERVED_KEYS.has(key.text) && STRICT_ABOUT_KEYS.has(owner.name)) {
    scanner.fail(`${excerpt(key.text)} is not a parameter of Fluentd's own`, "Correct it, or remove the @.", at);
  } else owner.parameters.set(key.text, { key, value: value(scanner), at });
  scanner.endOfLine("a value");
}

/** @throws ConfigError */
export function parseConfig(text: string): Section {
  const scanner = new Scanner(text);
  const root = section("", "");
  const open: Section[] = [];
  let count = 0;
  if (scanner.peek() === "\uFEFF") scanner.fail("the text starts with a byte order mark", "Save it without one.");
  for (scanner.spacing(); scanner.peek() !== ""; scanner.spacing()) {
    const owner = open.at(-1) ?? root;
    if (scanner.peek() !== "<") parameter(scanner, owner);
    else if (scanner.peek(1) === "/") {
      closingTag(scanner, owner);
      open.pop();
    } else {
      if (open.length === DEEPEST_NESTING)
        scanner.fail(`sections nest deeper than ${DEEPEST_NESTING}`, "Flatten them.");
      if (++count > MOST_SECTIONS) scanner.fail(`there are more than ${MOST_SECTIONS} sections`, "Use fewer.");
      const child = openingTag(scanner);
      owner.children.push(child);
      open.push(child);
    }
  }
  const unclosed = open.at(-1);
  if (unclosed) scanner.fail("this section never ends", `Add ${excerpt(`</${unclosed.name}>`)}.`, unclosed.at);
  return root;
}

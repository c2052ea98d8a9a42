// The ways to write a value: bare, in either kind of quotes, or as JSON.
import type { Scanner } from "./scanner.ts";
import { type Literal, plain } from "./tree.ts";

const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t", f: "\f", b: "\b", 0: "\0" };
const REST_OF_LINE = /[^\r\n]*/y;
const JSON_WORD = /[\w.+-]+/y;
/** Ruby's JSON parser goes no deeper. */
const DEEPEST_JSON = 100;
/** After one of these a slash starts a regular expression, and is no division. */
const BEFORE_REGEXP = "{[(,;=~!|&";

const isBlank = (char: string | undefined): boolean => char === " " || char === "\t";
const isBreak = (char: string): boolean => char === "\r" || char === "\n";

export function trimBlanksAtEnd(text: string): string {
  let end = text.length;
  while (isBlank(text[end - 1])) end -= 1;
  return text.slice(0, end);
}

/** Takes a `#{...}`. Fluentd asks Ruby where it ends; this balances braces, quotes and regular expressions. */
function embeddedRuby(scanner: Scanner): string {
  const start = scanner.at;
  const closers = ["}"];
  scanner.at += 2;
  for (let previous = "{"; closers.length > 0; ) {
    const [char, closer] = [scanner.peek(), closers.at(-1)];
    if (char === "") scanner.fail("this #{ is never closed", "Add the }, or write \\#{ for plain text.", start);
    scanner.at += char === "\\" ? 2 : 1;
    if (char === closer) closers.pop();
    else if (closer !== "}") {
      if (closer !== "'" && char === "#" && scanner.accept("{")) closers.push("}");
    } else if (char === "{") closers.push("}");
    else if (char === '"' || char === "'" || (char === "/" && BEFORE_REGEXP.includes(previous))) closers.push(char);
    if (!isBlank(char)) previous = char;
  }
  return scanner.text.slice(start, scanner.at);
}

const startsRuby = (scanner: Scanner): boolean => scanner.peek() === "#" && scanner.peek(1) === "{";

function escaped(scanner: Scanner): string {
  const char = scanner.peek(1);
  if (/[a-z0-9]/i.test(char) && !Object.hasOwn(ESCAPES, char)) {
    scanner.fail(`\\${char} is no escape in double quotes`, "Double the backslash, or use single quotes.");
  }
  scanner.at += 2;
  return ESCAPES[char] ?? char;
}

function doubleQuoted(scanner: Scanner): Literal {
  const start = scanner.at++;
  let text = "";
  let form: Literal["form"] = "plain";
  while (!scanner.accept('"')) {
    const [char, next] = [scanner.peek(), scanner.peek(1)];
    if (isBreak(next)) {
      // Fluentd takes a line break only together with the character before it.
      if (char !== "\\") text += char + next;
      scanner.at += 2;
    } else if (char === "" || char === "\n") {
      scanner.fail("this double quote is never closed", "Close it. Quoted text cannot hold an empty line.", start);
    } else if (char === "\\") text += escaped(scanner);
    else if (startsRuby(scanner)) {
      text += embeddedRuby(scanner);
      form = "ruby";
    } else text += scanner.text[scanner.at++];
  }
  return { text, source: scanner.text.slice(start, scanner.at), form };
}

function singleQuoted(scanner: Scanner): Literal {
  const start = scanner.at++;
  let text = "";
  while (!scanner.accept("'")) {
    const [char, next] = [scanner.peek(), scanner.peek(1)];
    if (char === "" || char === "\n") scanner.fail("this single quote is never closed", "Close it on its line.", start);
    const isEscape = char === "\\" && (next === "'" || next === "\\");
    text += isEscape ? next : char;
    scanner.at += isEscape ? 2 : 1;
  }
  return { text, source: scanner.text.slice(start, scanner.at), form: "plain" };
}

export function quoted(scanner: Scanner): Literal | undefined {
  if (scanner.peek() === '"') return doubleQuoted(scanner);
  return scanner.peek() === "'" ? singleQuoted(scanner) : undefined;
}

/** The rest of the line, up to a comment. */
export function bare(scanner: Scanner): Literal {
  const start = scanner.at;
  const line = scanner.take(REST_OF_LINE);
  const comment = line.search(/[ \t]#/);
  const text = trimBlanksAtEnd(comment < 0 ? line : line.slice(0, comment));
  scanner.at = start + text.length;
  return plain(text);
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** Compacts as it reads. Numbers stay as they were written, since Ruby's are not doubles. */
function json(scanner: Scanner): Literal {
  const start = scanner.at;
  const fail = (): never =>
    scanner.fail("a value that starts with [ or { must be JSON", "Correct it, or put it in single quotes.", start);
  let text = "";
  let withoutRuby = "";
  const add = (piece: string, standIn = piece): void => {
    text += piece;
    withoutRuby += standIn;
  };
  let depth = 0;
  let inString = false;
  do {
    if (!inString) scanner.whitespace();
    const char = scanner.peek();
    if (char === "" || depth > DEEPEST_JSON) fail();
    if (startsRuby(scanner) && inString) add(embeddedRuby(scanner), "0");
    else if (inString && char === "\\") {
      // Ruby drops the backslash of an escape that it does not know.
      const next = scanner.peek(1);
      add('"\\bfnrtu'.includes(next) ? char + next : next);
      scanner.at += 2;
    } else if (!inString && char === "#" && depth === 1) scanner.take(REST_OF_LINE);
    else if (!inString && /[\w.+-]/.test(char)) {
      const word = scanner.take(JSON_WORD);
      add(word, ` ${word}`);
    } else {
      add(char);
      scanner.at += 1;
      if (char === '"') inString = !inString;
      else if (!inString) depth += Number("[{".includes(char)) - Number("]}".includes(char));
    }
  } while (depth > 0);
  if (!isJson(withoutRuby)) fail();
  return { text, source: text, form: text.includes("#{") ? "ruby" : "json" };
}

export function value(scanner: Scanner): Literal {
  return quoted(scanner) ?? (scanner.peek() === "[" || scanner.peek() === "{" ? json(scanner) : bare(scanner));
}

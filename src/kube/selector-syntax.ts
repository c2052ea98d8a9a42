import {
  isLabelKey,
  isLabelValue,
  labelInteger,
  type Operator,
  type Requirement,
  type Selector,
  SelectorError,
} from "./selectors.ts";

const TOKEN = /==|!=|[=!(),<>]|[^=!(),<> \t\r\n]+/g;
const SYMBOL = /^[=!(),<>]/;
const OPERATORS = new Map<string, Operator>([
  ["=", "in"],
  ["==", "in"],
  ["!=", "notin"],
  ["in", "in"],
  ["notin", "notin"],
  [">", ">"],
  ["<", "<"],
]);

class Tokens {
  readonly #source: string;
  readonly #tokens: RegExpExecArray[];
  #next = 0;

  constructor(source: string) {
    this.#source = source;
    this.#tokens = [...source.matchAll(TOKEN)];
  }

  /** The empty string at the end. */
  peek(): string {
    return this.#tokens[this.#next]?.[0] ?? "";
  }

  accept(token: string): boolean {
    if (this.peek() !== token) return false;
    this.#next += 1;
    return true;
  }

  /** Takes a word, or nothing if a symbol comes next, and fails unless what it took is valid. */
  word(expected: string, isValid: (word: string) => boolean): string {
    const word = SYMBOL.test(this.peek()) ? "" : this.peek();
    if (!isValid(word)) this.fail(expected);
    if (word) this.#next += 1;
    return word;
  }

  fail(expected: string): never {
    const position = this.#tokens[this.#next]?.index ?? this.#source.length;
    const found = this.peek() ? `"${this.peek()}"` : "the end";
    throw new SelectorError(
      `expected ${expected} at character ${position + 1}, found ${found}\n  ${this.#source}\n  ${" ".repeat(position)}^`,
    );
  }
}

function valueSet(tokens: Tokens): string[] {
  if (!tokens.accept("(")) tokens.fail('"("');
  const values: string[] = [];
  do values.push(tokens.word("a label value", isLabelValue));
  while (tokens.accept(","));
  // The API server reads commas in pairs, and so refuses an even number of them just before the end.
  const trailingCommas = values.length - 1 - Math.max(values.findLastIndex(Boolean), 0);
  if (trailingCommas > 0 && trailingCommas % 2 === 0) tokens.fail("a label value");
  if (!tokens.accept(")")) tokens.fail('"," or ")"');
  return values;
}

function requirement(tokens: Tokens): Requirement {
  const negated = tokens.accept("!");
  const key = tokens.word("a label key", isLabelKey);
  if (negated) return { key, operator: "absent", values: [] };
  const spelling = tokens.peek();
  if (spelling === "" || spelling === ",") return { key, operator: "exists", values: [] };
  const operator = OPERATORS.get(spelling) ?? tokens.fail(`one of ${[...OPERATORS.keys()].join(" ")}`);
  tokens.accept(spelling);
  if (spelling === "in" || spelling === "notin") return { key, operator, values: valueSet(tokens) };
  const value =
    operator === ">" || operator === "<"
      ? tokens.word("a whole number", (word) => isLabelValue(word) && labelInteger(word) !== undefined)
      : tokens.word("a label value", isLabelValue);
  return { key, operator, values: [value] };
}

/**
 * Reads Kubernetes's label selector grammar.
 * @throws SelectorError whose message points at the offending character.
 */
export function parseSelector(text: string): Selector {
  const tokens = new Tokens(text);
  if (tokens.peek() === "") return [];
  const selector: Requirement[] = [];
  do selector.push(requirement(tokens));
  while (tokens.accept(","));
  if (tokens.peek() !== "") tokens.fail('","');
  return selector;
}

/** A key, a value or a section's argument. */
export interface Literal {
  /** What Fluentd reads, with any embedded Ruby left as `#{...}`. */
  readonly text: string;
  /** As it was written, quotes included. */
  readonly source: string;
  /** `ruby` holds code that Fluentd runs as it parses, so its `text` says nothing certain about its value. */
  readonly form: "plain" | "json" | "ruby";
  /** Part of its text came from a Secret. */
  readonly secret?: boolean;
}

export interface Parameter {
  readonly key: Literal;
  readonly value: Literal;
  readonly at: number;
}

/** `<name arg>...</name>`. A whole file is a section with no name, and an `@include` is a child of that name. */
export interface Section {
  readonly name: string;
  arg: Literal;
  /** By the text of their keys. */
  readonly parameters: Map<string, Parameter>;
  children: Section[];
  /** An offset into the text that was parsed. */
  readonly at: number;
}

export const INCLUDE = "@include";

/** Sections that start a plugin which is handed events. */
export const PLUGIN_SECTIONS: ReadonlySet<string> = new Set(["match", "filter", "store", "secondary"]);

export function plain(text: string): Literal {
  return { text, source: text, form: "plain" };
}

/** Parameters whose value is undefined are left out. */
export function section(
  name: string,
  arg: string,
  parameters: Readonly<Record<string, string | undefined>> = {},
  children: Section[] = [],
  at = 0,
): Section {
  const made: Section = { name, arg: plain(arg), parameters: new Map(), children, at };
  for (const [key, text] of Object.entries(parameters)) if (text !== undefined) setText(made, key, text);
  return made;
}

export function textOf(owner: Section, key: string): string | undefined {
  return owner.parameters.get(key)?.value.text;
}

export function setText(owner: Section, key: string, text: string): void {
  owner.parameters.set(key, { key: plain(key), value: plain(text), at: owner.parameters.get(key)?.at ?? owner.at });
}

/** Fluentd reads `type` and `id` when the spelling with `@` is absent. */
export function reserved(owner: Section, key: "type" | "id"): Parameter | undefined {
  return owner.parameters.get(`@${key}`) ?? owner.parameters.get(key);
}

export function typeOf(owner: Section): string {
  return reserved(owner, "type")?.value.text ?? "";
}

export function setType(owner: Section, type: string): void {
  setText(owner, reserved(owner, "type")?.key.text ?? "@type", type);
}

/** Every section below a root, each before its children. */
export function descendants(root: Section, found: Section[] = []): Section[] {
  for (const child of root.children) {
    found.push(child);
    descendants(child, found);
  }
  return found;
}

/** The sections that hold a list of rules: the root and its labels. A `<label>` further down belongs to a plugin. */
export function routers(root: Section): Section[] {
  return [root, ...root.children.filter(({ name }) => name === "label")];
}

export function isRule({ name }: Section): boolean {
  return name === "match" || name === "filter";
}

export function rules(root: Section): Section[] {
  return routers(root).flatMap(({ children }) => children.filter(isRule));
}

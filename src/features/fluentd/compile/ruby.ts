// Data for `record_modifier`, which evaluates a value of the form `${...}` as Ruby.

export type RubyData = string | { readonly [key: string]: RubyData };

function literal(data: RubyData): string {
  if (typeof data === "string") {
    return `"${data.replace(/[^\w ./:@*-]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`)}"`;
  }
  const members = Object.entries(data).map(([key, value]) => `${literal(key)} => ${literal(value)}`);
  return `{${members.join(", ")}}`;
}

/** An expression for the data, in which every character that Ruby or the plugin might act on is escaped. */
export function rubyValue(data: RubyData): string {
  return `\${${literal(data)}}`;
}

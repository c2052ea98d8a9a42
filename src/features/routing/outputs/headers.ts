// The collector starts happily with a header that it cannot send, and then delivers nothing, or something else.
import { isUtf8 } from "node:buffer";
import { Refusal } from "../../../runtime/problems.ts";

export interface Header {
  readonly field: string;
  readonly name: string;
  readonly value: Buffer;
}

const MOST_VALUE_BYTES = 16 * 1024;
const FRAMING = "content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|te|trailer|host";

const RULES = {
  http: {
    name: /^[\w!#$%&'*+.^`|~-]+$/,
    reserved: new RegExp(`^(${FRAMING})$`, "i"),
    value: /^[\t -~\u0080-\u{10ffff}]*$/u,
  },
  grpc: { name: /^[\w.-]+$/, reserved: new RegExp(`^(${FRAMING}|user-agent|grpc-.*|.*-bin)$`, "i"), value: /^[ -~]*$/ },
};

/** No message repeats a value. @throws Refusal */
export function checkHeaders(headers: readonly Header[], protocol: "grpc" | "http"): Record<string, string> {
  const rules = RULES[protocol];
  const seen = new Set<string>();
  const entries = headers.map(({ field, name, value }): [string, string] => {
    const refuse = (problem: string, remedy: string): never => {
      throw new Refusal({ field, problem, remedy }, "HeaderInvalid");
    };
    const text = value.toString();
    if (!rules.name.test(name) || name.length > 253 || name === "__proto__")
      refuse("has a name that is not valid", "Use letters, digits and dashes.");
    if (rules.reserved.test(name)) refuse("has a name that the protocol keeps for itself", "Remove the header.");
    if (seen.has(name.toLowerCase())) refuse("sets a header that is already set", "Set it once.");
    if (value.length > MOST_VALUE_BYTES) refuse(`has a value of more than ${MOST_VALUE_BYTES} bytes`, "Shorten it.");
    if (/^[ \t]|[ \t\r\n]$/.test(text))
      refuse(
        "has a value that starts or ends with a space or a line break",
        "Remove it. `echo` adds one; `printf` does not.",
      );
    if (!isUtf8(value) || !rules.value.test(text))
      refuse(
        `has a value with characters that ${protocol === "grpc" ? "gRPC" : "HTTP"} cannot carry`,
        "Use printable ASCII.",
      );
    seen.add(name.toLowerCase());
    return [name, text];
  });
  return Object.fromEntries(entries);
}

/** @throws Refusal */
export function basicAuthorization(field: string, user: Buffer, password: Buffer): Header {
  if (user.includes(":"))
    throw new Refusal(
      { field, problem: "has a user name with a colon", remedy: "Basic authentication allows none." },
      "HeaderInvalid",
    );
  const encoded = Buffer.concat([user, Buffer.from(":"), password]).toString("base64");
  return { field, name: "Authorization", value: Buffer.from(`Basic ${encoded}`) };
}

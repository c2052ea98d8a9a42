import type { Secret } from "./kinds.ts";

export function secretBytes(secret: Secret | undefined, key: string): Buffer | undefined {
  return secret?.data && Object.hasOwn(secret.data, key) ? Buffer.from(secret.data[key] ?? "", "base64") : undefined;
}

export function secretText(secret: Secret | undefined, key: string): string | undefined {
  return secretBytes(secret, key)?.toString();
}

/** Values in the form that a Secret's `data` holds them. */
export function secretData(values: Readonly<Record<string, string | Buffer>>): Record<string, string> {
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [key, Buffer.from(value).toString("base64")]));
}

import type { Policy } from "../runtime/feature.ts";
import { choice, list, type Values } from "./flags.ts";

export const TENANT_POLICY_FLAGS = {
  tenantPolicy: choice("How far the authors of resources are trusted", ["compatible", "strict"], "compatible"),
  trustedNamespaces: list("Namespaces that the strict policy does not restrict"),
};

export function tenantPolicy(values: Values<typeof TENANT_POLICY_FLAGS>): Pick<Policy, "strict" | "trusts"> {
  const strict = values.tenantPolicy === "strict";
  return { strict, trusts: (tenant) => !strict || values.trustedNamespaces.includes(tenant) };
}

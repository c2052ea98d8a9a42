// The parts that Kyma's three kinds, and their two versions, have in common.
import * as z from "zod";
import { stringList, stringMap } from "../../../runtime/api/fields.ts";

export const flag = (description: string): z.ZodOptional<z.ZodBoolean> => z.boolean().optional().describe(description);

export const secretSource = z.object({
  secretKeyRef: z.object({ name: z.string(), namespace: z.string(), key: z.string() }),
});

export const value = z.object({
  value: z.string().optional().describe("The text itself."),
  valueFrom: secretSource.optional().describe("A key of a Secret, in any namespace, that holds it."),
});

export const selection = z.object({
  include: stringList.optional().describe("Only these."),
  exclude: stringList.optional().describe("All but these."),
});

export const pems = {
  ca: value.optional().describe("The authorities to trust, as PEM."),
  cert: value.optional().describe("A client certificate, as PEM."),
  key: value.optional().describe("Its key, as PEM."),
};

export const tls = z.object({
  insecure: flag("Use no TLS."),
  insecureSkipVerify: flag("Accept any certificate from the backend."),
  ...pems,
});

export const otlpOutput = z.object({
  endpoint: value.describe("The backend's address. http:// means no TLS, for gRPC too."),
  protocol: z.enum(["grpc", "http"]).default("grpc").describe("How OTLP is carried."),
  path: z.string().optional().describe("For HTTP: replaces /v1/<signal>."),
  compression: z.enum(["none", "gzip", "snappy", "zstd"]).optional().describe("gzip, unless set."),
  headers: z
    .array(value.extend({ name: z.string(), prefix: z.string().optional().describe("A word before the value.") }))
    .optional()
    .describe("Headers to send with every request."),
  authentication: z
    .object({
      basic: z.object({ user: value, password: value }).optional().describe("Basic authentication."),
      oauth2: z
        .object({
          tokenURL: value,
          clientID: value,
          clientSecret: value,
          scopes: stringList.optional(),
          params: stringMap.optional(),
        })
        .optional()
        .describe("The client credentials flow of OAuth 2."),
    })
    .optional()
    .describe("One way to authenticate."),
  tls: tls.optional().describe("TLS settings."),
});

export const rules = {
  transform: z
    .array(z.object({ conditions: stringList.optional(), statements: stringList.optional() }))
    .optional()
    .describe("OTTL statements, each group run where any of its conditions holds."),
  filter: z
    .array(z.object({ conditions: stringList.optional() }))
    .optional()
    .describe("OTTL conditions. Data for which any holds, after the transforms, is dropped."),
};

export type Value = z.output<typeof value>;
export type Selection = z.output<typeof selection>;
export type OtlpOutput = z.output<typeof otlpOutput>;

/** What an input leaves out while it has no selector. */
export const SYSTEM_NAMESPACES = ["kyma-system", "kube-system", "istio-system"];

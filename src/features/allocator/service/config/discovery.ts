// The discovery blocks of a scrape config.
import * as z from "zod";
import { parseSelector } from "../../../../kube/selector-syntax.ts";
import { checkHttpClient, HTTP_CLIENT_FIELDS } from "./http-client.ts";
import { anyCase, count, httpUrl, interval, scalar, scalarMap } from "./scalars.ts";

export const ROLE_NAMES = ["node", "pod", "service", "endpoints", "endpointslice", "ingress"] as const;
export type RoleName = (typeof ROLE_NAMES)[number];

/** The roles whose objects each role reads, and so may narrow with a selector. */
const SELECTABLE: Record<RoleName, readonly RoleName[]> = {
  node: ["node"],
  pod: ["pod", "node"],
  service: ["service"],
  endpoints: ["endpoints", "service", "pod"],
  endpointslice: ["endpointslice", "service", "pod"],
  ingress: ["ingress"],
};

function isSelector(text: string): boolean {
  try {
    parseSelector(text);
    return true;
  } catch {
    return false;
  }
}

const flag = z.boolean().optional();
const refresh_interval = interval.optional();

export const staticConfig = z.object({ targets: z.array(scalar).default([]), labels: scalarMap.optional() });

export const fileConfig = z.object({
  files: z
    .array(
      z
        .string()
        .refine(
          (path) => /^[^*]*(\*[^/*]*)?\.(json|yml|yaml|JSON|YML|YAML)$/.test(path),
          "must end in .json, .yml or .yaml, with at most one * in its last part",
        ),
    )
    .min(1),
  refresh_interval,
});

export const DNS_FIELDS = {
  names: z.array(z.string()).min(1),
  type: anyCase(["SRV", "A", "AAAA", "MX", "NS"]).prefault("SRV"),
  port: count.max(65_535).optional(),
};

const dnsConfig = z
  .object({ ...DNS_FIELDS, refresh_interval })
  .refine(({ type, port }) => type === "SRV" || port, { path: ["port"], error: "must be set for all but SRV records" });

const httpConfig = z.object({ url: httpUrl, refresh_interval, ...HTTP_CLIENT_FIELDS }).superRefine(checkHttpClient);

export const KUBERNETES_FIELDS = {
  role: anyCase(ROLE_NAMES),
  selectors: z
    .array(
      z.object({
        role: anyCase(ROLE_NAMES),
        label: z.string().refine(isSelector, "must be a label selector").optional(),
        field: z
          .string()
          .refine(
            (text) => text.split(/(?<!\\),/).every((term) => term === "" || /^[^=]+==?(?:\\.|[^=\\])*$/.test(term)),
            "must be a field selector",
          )
          .optional(),
      }),
    )
    .optional(),
};

const kubernetesConfig = z
  .object({
    ...KUBERNETES_FIELDS,
    namespaces: z.object({ own_namespace: flag, names: z.array(scalar).optional() }).optional(),
    attach_metadata: z.object({ node: flag, namespace: flag, deployment: flag, job: flag, cronjob: flag }).optional(),
    api_server: z.string().optional(),
    kubeconfig_file: z.string().optional(),
    ...HTTP_CLIENT_FIELDS,
  })
  .superRefine(({ role, selectors = [] }, context) => {
    for (const [i, selector] of selectors.entries()) {
      if (SELECTABLE[role].includes(selector.role) && selectors.findIndex((s) => s.role === selector.role) === i)
        continue;
      const message = `must be one of ${SELECTABLE[role].join(", ")}, each at most once`;
      context.addIssue({ code: "custom", path: ["selectors", i, "role"], message });
    }
  });

export const DISCOVERY_FIELDS = {
  static_configs: z.array(staticConfig).optional(),
  file_sd_configs: z.array(fileConfig).optional(),
  dns_sd_configs: z.array(dnsConfig).optional(),
  http_sd_configs: z.array(httpConfig).optional(),
  kubernetes_sd_configs: z.array(kubernetesConfig).optional(),
};

export type FileConfig = z.output<typeof fileConfig>;
export type DnsConfig = z.output<typeof dnsConfig>;
export type HttpConfig = z.output<typeof httpConfig>;
export type KubernetesConfig = z.output<typeof kubernetesConfig>;

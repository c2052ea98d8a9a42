// What an allocator's author should know, though it runs.
import { type JsonObject, sameJson } from "../../kube/json.ts";
import type { Problem } from "../../runtime/problems.ts";
import { broken, type Rule } from "../../workloads/otel/checks.ts";
import { valueAt } from "../collector/api/config.ts";
import { ALLOCATOR_LABEL } from "./api/link.ts";
import type { Blueprint } from "./deployment.ts";
import { unsupportedDiscovery } from "./discovery-support.ts";
import type { JoinedJobs } from "./jobs.ts";
import type { Member } from "./members.ts";

/** Settings whose values the allocator masks on its plain port. */
const CREDENTIALS = [
  ["basic_auth", "password"],
  ["authorization", "credentials"],
  ["bearer_token"],
  ["oauth2", "client_secret"],
  ["tls_config", "key"],
] as const;

const LINKED = "status.collectors";

function memberRules(
  { allocator, runsOurs }: Blueprint,
  members: readonly Member[],
  global: JsonObject | undefined,
): Rule[] {
  const hasOwnGlobal = Object.keys(allocator.spec.global ?? {}).length > 0;
  return [
    [
      members.length === 0,
      LINKED,
      runsOurs
        ? "is empty, so no target is assigned"
        : "is empty, and upstream's image then gives targets to any Pod here",
      `Label a collector ${ALLOCATOR_LABEL}=${allocator.metadata.name}.`,
    ],
    ...members.flatMap(({ name, isRefused, global: its }): Rule[] => [
      [
        isRefused,
        LINKED,
        `has ${name}, whose spec is refused, so its earlier jobs are served`,
        "See that collector's status.",
      ],
      [
        !hasOwnGlobal && Object.keys(its).length > 0 && !sameJson(its, global),
        LINKED,
        `has ${name}, whose global section differs from the one in use`,
        "Make them the same, or set spec.global.",
      ],
    ]),
  ];
}

function jobRules({ allocator: { spec }, runsOurs }: Blueprint, { jobs, renamings }: JoinedJobs): Rule[] {
  const masks = !spec.mtls?.enabled && !spec.allowInsecureAuthSecrets;
  return [
    ...renamings.map(
      ({ source, from, to }): Rule => [
        true,
        source ? LINKED : "spec.scrapeConfigs",
        `has a second, different job "${from}"${source && ` in ${source}`}, served as "${to}" with its job label kept`,
        "Rename it, or make the two the same.",
      ],
    ),
    ...jobs.flatMap((job): Rule[] => {
      const field = `job "${job.job_name}"`;
      const unsupported = runsOurs ? unsupportedDiscovery(job) : [];
      return [
        [
          unsupported.length > 0,
          field,
          `uses ${unsupported.join(", ")}, which this allocator does not support`,
          "Use http_sd_configs, or set spec.image to upstream's allocator.",
        ],
        [
          masks && CREDENTIALS.some((path) => valueAt(job, ...path)),
          field,
          "has a credential, which collectors get only as <secret> over plain HTTP",
          "Set mtls.enabled, or use a credentials file.",
        ],
      ];
    }),
  ];
}

function specRules({ allocator: { spec } }: Blueprint): Rule[] {
  const { prometheusCR: given, mtls } = spec;
  const selects =
    given?.serviceMonitorSelector ?? given?.podMonitorSelector ?? given?.probeSelector ?? given?.scrapeConfigSelector;
  return [
    [
      given?.enabled && !selects,
      "spec.prometheusCR",
      "has no selector, so it selects nothing",
      "Set serviceMonitorSelector: {} for all.",
    ],
    [
      mtls?.enabled && mtls.useCertManager && mtls.tls,
      "spec.mtls.tls",
      "has no effect",
      "Set useCertManager to false to use it.",
    ],
  ];
}

export function warningsOf(
  blueprint: Blueprint,
  members: readonly Member[],
  joined: JoinedJobs,
  global?: JsonObject,
): Problem[] {
  return broken([...specRules(blueprint), ...memberRules(blueprint, members, global), ...jobRules(blueprint, joined)]);
}

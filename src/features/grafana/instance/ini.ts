import { sortedEntries } from "../../../kube/json.ts";

export type Config = Readonly<Record<string, Readonly<Record<string, string>>>>;

export const PATHS = {
  data: "/var/lib/grafana",
  logs: "/var/log/grafana",
  plugins: "/var/lib/grafana/plugins",
  provisioning: "/etc/grafana/provisioning/",
} as const;

const HEADERLESS = "global";
const VERSION = /^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[\w.-]+)?(\+[\w.-]+)?$/;

/** A suffix such as `-ubuntu` reads as a prerelease, which comes before its release. */
function isFrom13(version: string | undefined): boolean {
  const [, major, minor, patch, prerelease] = VERSION.exec(version ?? "") ?? [];
  return Number(major) >= 13 && !(`${major}.${minor}.${patch}` === "13.0.0" && prerelease);
}

/** The text of grafana.ini. Its hash is in the Pod template, so any change to the format restarts every instance. */
export function formatIni(config: Config, version: string | undefined): string {
  const filled = (section: string, key: string, value: string): Config => ({
    [section]: { ...config[section], [key]: config[section]?.[key] || value },
  });
  const { [HEADERLESS]: headerless = {}, ...sections }: Config = {
    ...config,
    paths: { ...config.paths, ...PATHS },
    ...filled("dashboards", "versions_to_keep", "20"),
    ...filled("unified_alerting", "rule_version_record_limit", "5"),
    ...(isFrom13(version) && filled("server", "enable_gzip", "false")),
  };
  const block = (header: string, settings: Config[string]): string => {
    const lines = sortedEntries(settings).map(([key, value]) => `${key} = ${value}\n`);
    return lines.length > 0 ? `${header}${lines.join("")}\n` : "";
  };
  const headed = sortedEntries(sections).map(([name, settings]) => block(`[${name}]\n`, settings));
  return block("", headerless) + headed.join("");
}

export function httpPort(config: Config | undefined): number {
  const text = config?.server?.http_port ?? "";
  return /^\d+$/.test(text) ? Number(text) : 3000;
}

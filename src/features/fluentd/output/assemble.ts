import { compareText, sha256 } from "../../../kube/json.ts";
import { linkShares } from "../compile/share.ts";
import { claimsOf, type Unit } from "../compile/unit.ts";
import { printConfig, printSections } from "../syntax/print.ts";
import { INCLUDE, type Section, section } from "../syntax/tree.ts";
import { type BaseSettings, baseSections, metaSections } from "./base.ts";

export const MAIN_FILE = "fluent.conf";
export const REVISION_ID = "signalbox_revision_";

/** What one namespace contributes on this node. */
export interface Part {
  readonly unit: Unit;
  /** The sources of its mounted files. */
  readonly mounted: string;
  /** Differs whenever the unit or the sources do. */
  readonly digest: string;
}

export interface Assembly {
  /** By name, with the main file last. */
  readonly files: ReadonlyMap<string, string>;
  /** Differs whenever any file does. */
  readonly revision: string;
  /** The types of the namespaces' rules, sorted. */
  readonly types: readonly string[];
}

export function baseClaims(settings: BaseSettings): string[] {
  return claimsOf(section("", "", {}, baseSections(settings)));
}

/** Fluentd answers 200 to a reload that it refuses, so the running worker is asked for the id of this source instead. */
function revisionSource(revision: string, { rpcPort, monitorPort }: BaseSettings): Section[] {
  const listener = { bind: "127.0.0.1", port: String(monitorPort), include_config: "false", include_retry: "false" };
  return rpcPort
    ? [section("source", "", { "@type": "monitor_agent", "@id": REVISION_ID + revision, ...listener })]
    : [];
}

/** The function returned lays out the files for a set of namespaces. */
export function assembler(settings: BaseSettings): (parts: ReadonlyMap<string, Part>) => Assembly {
  const base = printSections(baseSections(settings));
  const meta = printSections(metaSections(settings));
  const discard = printSections([section("match", "**", { "@type": "null" })]);
  const fixed = sha256(base + meta + settings.monitorPort);

  return (parts) => {
    const sorted = [...parts].sort(([a], [b]) => compareText(a, b));
    const files = new Map<string, string>();
    const include = (name: string, text: string | undefined): string => {
      if (!text) return "";
      files.set(name, text);
      return `${INCLUDE} ${name}\n`;
    };
    const rulesOf = (name: string, { text, sharing }: Unit): string => {
      const accepts = (consumer: string): boolean => parts.get(consumer)?.unit.producers.includes(name) ?? false;
      return sharing ? printConfig(linkShares(sharing.root, name, accepts)) : text;
    };
    const admin = sorted.find(([, { unit }]) => unit.admin)?.[1].unit;
    const revision = sha256(fixed + sorted.map(([name, { digest }]) => name + digest).join()).slice(0, 16);
    const main = [
      include("base.conf", base),
      ...sorted.map(([name, { mounted }]) => include(`mounted-${name}.conf`, mounted)),
      meta,
      include("admin-ns.conf", admin?.text),
      ...sorted.map(([name, { unit }]) => (unit.admin ? "" : include(`ns-${name}.conf`, rulesOf(name, unit)))),
      include("admin-after-tenants.conf", admin?.admin?.afterTenants),
      discard,
      // Last, so that it exists only once everything before it has been accepted.
      printSections(revisionSource(revision, settings)),
    ];
    files.set(MAIN_FILE, main.join(""));
    return { files, revision, types: [...new Set(sorted.flatMap(([, { unit }]) => unit.types))].sort() };
  };
}

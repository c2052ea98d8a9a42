import type { ConfigError } from "../syntax/errors.ts";
import {
  descendants,
  PLUGIN_SECTIONS,
  reserved,
  routers,
  rules,
  type Section,
  textOf,
  typeOf,
} from "../syntax/tree.ts";
import type { MountedFile } from "./mounted-file.ts";
import type { Plugins } from "./settings.ts";

/** One namespace, compiled. It depends on no other tenant: shares are linked when the files are assembled. */
export interface Unit {
  /** Differs whenever anything below does. */
  readonly digest: string;
  /** Its rules, with no share linked. */
  readonly text: string;
  /** Kept only if it offers shares. */
  readonly sharing?: { readonly root: Section; readonly consumers: readonly string[] };
  /** The namespaces whose shares it accepts. */
  readonly producers: readonly string[];
  readonly mountedFiles: readonly MountedFile[];
  /** The names that it takes, of which Fluentd allows only one in the whole config. */
  readonly claims: readonly string[];
  /** The types of its rules. */
  readonly types: readonly string[];
  /** Only the admin namespace has these. */
  readonly admin?: { readonly plugins: Plugins; readonly pluginsText: string; readonly afterTenants: string };
}

/** A unit, and what is needed only until it has been judged. */
export interface Compilation {
  readonly unit: Unit;
  /** Its rules as a config that stands alone, for a dry run. */
  readonly trial: Section;
  readonly warnings: readonly ConfigError[];
  /** The places of the rules that hold a Secret of the admin's, which Fluentd's messages about them may quote. */
  readonly sealed: readonly number[];
  /** The keys of the Pod labels whose values its tags carry. */
  readonly labelKeys?: readonly string[];
}

export function claimsOf(root: Section): string[] {
  const labels = routers(root).flatMap(({ name, arg }) => (name ? [`the label ${arg.text}`] : []));
  // Only what Fluentd acts on counts. Any other text is a tenant's to choose, and could name what another will need.
  const workers = root.children.filter(({ name }) => name === "worker");
  const sources = new Set(
    [root, ...workers].flatMap(({ children }) => children.filter(({ name }) => name === "source")),
  );
  const others = descendants(root).flatMap((owner) => {
    const id = PLUGIN_SECTIONS.has(owner.name) || sources.has(owner) ? reserved(owner, "id") : undefined;
    const buffers = owner.name === "buffer" && typeOf(owner).startsWith("file");
    const file = buffers ? textOf(owner, "path") : sources.has(owner) && textOf(owner, "pos_file");
    return [...(id ? [`the id ${id.value.text}`] : []), ...(file ? [`the file ${file}`] : [])];
  });
  return [...labels, ...others];
}

export function typesOf(root: Section): string[] {
  return [...new Set(rules(root).map(typeOf))];
}

import { sha256 } from "../../../kube/json.ts";
import { ConfigError } from "../syntax/errors.ts";
import { printConfig, printSections } from "../syntax/print.ts";
import type { Section } from "../syntax/tree.ts";
import { guardLabels } from "./loops.ts";
import { sampleSource, takeMountedFiles } from "./mounted-file.ts";
import { confineIds, confinePaths } from "./private-names.ts";
import { expandRetags } from "./retag.ts";
import { confineLabels } from "./routing-labels.ts";
import { confineRules } from "./rules.ts";
import type { CompileSettings, Context, Plugins } from "./settings.ts";
import { checkPlugins, checkShape } from "./shape.ts";
import { acceptShares, linkShares, offerShares } from "./share.ts";
import { checkStrict } from "./strict.ts";
import { type Compilation, claimsOf, typesOf } from "./unit.ts";
import { expandVirtualPlugins, rulesWithAdminSecrets } from "./virtual-plugins.ts";

const LONGEST_OUTPUT = 4 << 20;

/**
 * Rewrites a tenant's tree, in place, into rules that touch only its own logs, names and files.
 * @throws ConfigError
 */
export function compileTenant(
  namespace: string,
  root: Section,
  settings: CompileSettings,
  plugins: Plugins,
): Compilation {
  const context: Context = { namespace, settings, plugins, warnings: [] };
  checkShape(root);
  // Before the admin's plugins are expanded, since the admin may write what a tenant may not.
  if (!settings.trusts(namespace)) checkStrict(root, plugins);
  const sealed = rulesWithAdminSecrets(root, plugins);
  expandVirtualPlugins(root, context);
  checkPlugins(root, context);
  confinePaths(root, context);
  const mountedFiles = takeMountedFiles(root, context);
  expandRetags(root, context);
  confineLabels(root, context);
  const labelKeys = confineRules(root, mountedFiles.length > 0, context);
  guardLabels(root, context);
  confineIds(root, context);
  const producers = acceptShares(root, context);
  const consumers = offerShares(root, context);

  const shares = consumers.length > 0;
  const alone = shares ? linkShares(root, namespace, () => false) : root;
  const text = printConfig(alone);
  if (text.length > LONGEST_OUTPUT) {
    throw new ConfigError(undefined, `the config compiles to over ${LONGEST_OUTPUT} characters`, "Shorten it.");
  }
  const samples = mountedFiles.map((file) => sampleSource(namespace, file));
  const selection = JSON.stringify(mountedFiles.map(({ selector, addedLabels }) => [selector, addedLabels]));
  const unit = {
    digest: sha256((shares ? printConfig(root) : text) + printSections(samples) + selection),
    text,
    sharing: shares ? { root, consumers } : undefined,
    producers,
    mountedFiles,
    claims: claimsOf(root),
    types: typesOf(root),
  };
  const trial = { ...alone, children: [...alone.children, ...samples] };
  return { unit, trial, warnings: context.warnings, sealed, labelKeys };
}

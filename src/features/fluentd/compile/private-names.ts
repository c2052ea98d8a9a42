// Ids and files, of which Fluentd has one set for all tenants.
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { descendants, PLUGIN_SECTIONS, reserved, type Section, setText, typeOf } from "../syntax/tree.ts";
import { nameHash, safeName, useCounter } from "./names.ts";
import type { Context } from "./settings.ts";
import { fixedText } from "./shape.ts";

/** Each id becomes `<namespace>:<id>`, and a repeat `<namespace>:<id>:2`. */
export function confineIds(root: Section, { namespace }: Context): void {
  const countUse = useCounter();
  for (const owner of descendants(root)) {
    const id = PLUGIN_SECTIONS.has(owner.name) ? reserved(owner, "id") : owner.parameters.get("@id");
    if (!id || owner.name === "record") continue;
    const name = safeName(id.value.text);
    const use = countUse(name);
    setText(owner, "@id", `${namespace}:${name}${use > 1 ? `:${use}` : ""}`);
  }
}

/** The parameter that says where a section keeps its files, and the ending of the name that it gets. */
function fileParameter(owner: Section): [key: string, ending: string] | undefined {
  if (owner.name === "buffer") return typeOf(owner) === "memory" ? undefined : ["path", "buf"];
  if (owner.name === "storage") return ["path", "json"];
  if (!PLUGIN_SECTIONS.has(owner.name)) return undefined;
  return typeOf(owner) === "secondary_file" ? ["directory", "failed"] : ["buffer_path", "buf"];
}

function checkFileName(owner: Section, key: string): void {
  const parameter = owner.parameters.get(key);
  if (!parameter || /^([\w.%-]|\$\{chunk_id\})*$/.test(fixedText(parameter))) return;
  const problem = `${key} ${excerpt(parameter.value.text)} could lead out of its folder`;
  throw new ConfigError(parameter.at, problem, "Use a plain file name.");
}

/** Whatever path a tenant writes only picks a name of its own under the buffer folder. */
export function confinePaths(root: Section, { namespace, settings }: Context): void {
  const countUse = useCounter();
  for (const owner of descendants(root)) {
    const [key = "", ending] = fileParameter(owner) ?? [];
    const parameter = ending && owner.parameters.get(key);
    if (!parameter || (ending === "failed" && settings.allowFile)) continue;
    checkFileName(owner, ending === "failed" ? "basename" : "path_suffix");
    // The hash is of the text as written, quotes and all, up to any `#`: the buffers on the nodes are named so.
    const { source } = parameter.value;
    const comment = source.indexOf("#");
    const written = (comment > 0 ? source.slice(0, comment) : source).trim();
    const use = countUse(written);
    const hash = nameHash("", use > 1 ? `${written}#${use}` : written);
    setText(owner, key, `${settings.bufferFolder}/kfo-${safeName(settings.id)}-${namespace}-${hash}.${ending}`);
  }
}

// Follows a container's tag through the compiled rules of its namespace, as Fluentd would.
import type { Pod } from "../../kube/kinds.ts";
import { conditionOf } from "../../runtime/api/resource.ts";
import type { Finding } from "../../runtime/feature.ts";
import type { View } from "../../runtime/view.ts";
import { FluentdConfig } from "./api/fluentd-config.ts";
import { DEFAULT_ADMIN_NAMESPACE } from "./api/names.ts";
import { Draft, documentOf, formatComplaint, type Place } from "./compile/draft.ts";
import { pathInVolumes, writersOf } from "./compile/mounted-file.ts";
import { labelledTag } from "./compile/pod-labels.ts";
import { compileTenant } from "./compile/tenant.ts";
import { ConfigError } from "./syntax/errors.ts";
import { matchesTag } from "./syntax/match.ts";
import { descendants, type Section, textOf, typeOf } from "./syntax/tree.ts";

/** The reloader's own flags cannot be seen from here, so whatever they could allow is taken as allowed. */
const LENIENT = { id: "", bufferFolder: "", allowFile: true, allowTagExpansion: true, trusts: () => true };

const FATES = new Map([
  ["null", "are discarded"],
  ["rewrite_tag_filter", "are retagged, by their content"],
]);

interface Ending {
  readonly flows: boolean;
  readonly fate: string;
  readonly at?: number;
}

/** The rules that the compiler adds have no place in the text, and pass events on. */
const isAuthored = (rule: Section): boolean =>
  typeOf(rule) !== "detect_exceptions" &&
  !descendants(rule).some((inner) => /^(_dummy|kubernetes_pod_label_values)$/.test(textOf(inner, "key") ?? ""));

function endings(root: Section, router: Section, tag: string, visited: Set<Section>): Ending[] {
  if (visited.has(router)) return [];
  visited.add(router);
  const match = router.children.find(
    (rule) => rule.name === "match" && isAuthored(rule) && matchesTag(rule.arg.text, tag),
  );
  if (!match) return [{ flows: false, fate: "match no rule" }];
  const outputs = [match, ...descendants(match).filter(({ name }) => name === "store")];
  return outputs.flatMap((output) => {
    const type = typeOf(output);
    const label = root.children.find(({ arg }) => type === "relabel" && arg.text === textOf(output, "@label"));
    if (label) return endings(root, label, tag, visited);
    if (output.children.some(({ name }) => name === "store")) return [];
    const shared = type === "share" ? `are offered to the namespace ${textOf(output, "with_namespace")}` : undefined;
    return [{ flows: type !== "null", fate: shared ?? FATES.get(type) ?? `go to ${type}`, at: output.at }];
  });
}

export function explainLogs(pod: Pod, view: View): Finding[] {
  const { namespace = "", name, labels } = pod.metadata;
  const configs = view.list(FluentdConfig, { namespace });
  if (configs.length === 0 || namespace === DEFAULT_ADMIN_NAMESPACE) return [];
  const draft = new Draft(namespace, configs.map(documentOf));
  const finding = (flows: boolean, text: string, place: Place | undefined): Finding => ({
    signal: "logs",
    flows,
    through: `FluentdConfig ${namespace}/${place?.document.name ?? configs[0]?.metadata.name}`,
    text,
  });
  const placeOf = (at: number | undefined): Place | undefined => draft.complaint({ message: "", at }, {}).place;
  const broken = (why: string, place?: Place): Finding[] => [
    finding(false, `The config is refused, so a node runs the last good one, if it has one. ${why}`, place),
  ];
  const stalled = configs.map((config) => conditionOf(config, "Stalled")).find(Boolean);
  if (stalled) return broken(stalled.message);
  try {
    const root = draft.parse();
    const { unit, labelKeys } = compileTenant(namespace, root, LENIENT, new Map());
    const containers = (pod.spec?.containers ?? []).flatMap(({ name: container }) => {
      const tag = labelKeys
        ? labelledTag(namespace, name, container, labels, labelKeys)
        : `kube.${namespace}.${name}.${container}`;
      return endings(root, root, tag, new Set()).map(({ flows, fate, at }) => {
        const place = placeOf(at);
        return finding(
          flows,
          `The logs of container ${container} ${fate}${place ? ` (line ${place.line})` : ""}.`,
          place,
        );
      });
    });
    const files = unit.mountedFiles.flatMap((file) =>
      writersOf(pod)
        .filter((writer) => pathInVolumes(file, writer))
        .map((writer) => finding(true, `${file.path} of container ${writer.name} is read too.`, undefined)),
    );
    return [...containers, ...files];
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error;
    const complaint = draft.complaint(error, {});
    return broken(formatComplaint(complaint), complaint.place);
  }
}

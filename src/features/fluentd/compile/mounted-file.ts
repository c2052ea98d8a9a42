// `<source> @type mounted-file`: log files that containers write into an emptyDir volume.
import { posix } from "node:path";
import { compareText } from "../../../kube/json.ts";
import type { Pod } from "../../../kube/kinds.ts";
import type { Labels } from "../../../kube/objects.ts";
import { ConfigError, excerpt } from "../syntax/errors.ts";
import { printSections } from "../syntax/print.ts";
import { type Section, section } from "../syntax/tree.ts";
import { nameHash } from "./names.ts";
import { type PodSelector, parsePodSelector, podLabel } from "./pod-labels.ts";
import { rubyValue } from "./ruby.ts";
import type { Context } from "./settings.ts";
import { fixedText, required, warnOfOthers } from "./shape.ts";

const MOST_MOUNTED_FILES = 100;
const LONGEST_SOURCES = 1 << 16;
/** What `tail` would read as a parent folder, a list, or a glob or date format that could produce either. */
const ESCAPING_PATH = /^[^/]|\/\.\.(\/|$)|\/\.[^/]*\*|[,{}[\]?\\\p{Cc}]|%(?![YymdH])/u;

export interface MountedFile {
  readonly path: string;
  readonly selector: PodSelector;
  readonly addedLabels: Labels;
  readonly parse: Section;
}

/** A container that has an emptyDir volume. */
export interface Writer {
  readonly pod: string;
  readonly uid: string;
  readonly node: string;
  readonly labels: Labels;
  readonly name: string;
  readonly image: string;
  readonly containerId: string;
  /** The longest path first. */
  readonly mounts: readonly { readonly path: string; readonly folder: string }[];
}

export interface NodeSettings {
  readonly id: string;
  readonly kubeletRoot: string;
  /** Where the node's `/var/log` is mounted. */
  readonly logRoot: string;
}

function mountedFile(source: Section, context: Context): MountedFile {
  warnOfOthers(source, ["path", "labels", "add_labels"], context);
  const [path, labels] = [required(source, "path", "mounted-file"), required(source, "labels", "mounted-file")];
  if (ESCAPING_PATH.test(fixedText(path))) {
    const remedy = "Give one absolute path with no .. in it, and no wildcard but *.";
    throw new ConfigError(path.at, `the path ${excerpt(path.value.text)} could lead out of its volume`, remedy);
  }
  const [parse = section("parse", "", { "@type": "none" }), second] = source.children;
  const other = parse.name === "parse" ? second : parse;
  if (other) throw new ConfigError(other.at, "mounted-file takes one <parse> and no other section", "Remove this one.");
  const added = source.parameters.get("add_labels");
  return {
    path: path.value.text,
    selector: parsePodSelector(fixedText(labels), labels.at),
    addedLabels: added?.value.text ? parsePodSelector(fixedText(added), added.at).labels : {},
    parse,
  };
}

/** Removes the sources from a tree, and gives what they ask for. */
export function takeMountedFiles(root: Section, context: Context): MountedFile[] {
  const sources = root.children.filter(({ name }) => name === "source");
  const excess = sources[MOST_MOUNTED_FILES];
  if (excess) throw new ConfigError(excess.at, `there are over ${MOST_MOUNTED_FILES} mounted files`, "Use wildcards.");
  // Their text is repeated for each container.
  if (printSections(sources).length > LONGEST_SOURCES) {
    throw new ConfigError(sources[0]?.at, `the sources are over ${LONGEST_SOURCES} characters long`, "Shorten them.");
  }
  root.children = root.children.filter(({ name }) => name !== "source");
  return sources.map((source) => mountedFile(source, context));
}

export function writersOf({ metadata, spec, status }: Pod): Writer[] {
  const emptyDirs = new Set(spec?.volumes?.filter((volume) => volume.emptyDir).map(({ name }) => name));
  return (spec?.containers ?? []).flatMap(({ name, image = "", volumeMounts = [] }) => {
    const mounts = volumeMounts
      .filter((mount) => emptyDirs.has(mount.name))
      .map((mount) => ({ path: mount.mountPath.replace(/\/$/, ""), folder: `${mount.name}/${mount.subPath ?? ""}` }))
      .sort((a, b) => b.path.length - a.path.length);
    const containerId = status?.containerStatuses?.find((one) => one.name === name)?.containerID ?? "";
    const { uid = "", labels = {} } = metadata;
    const writer = { pod: metadata.name, uid, node: spec?.nodeName ?? "", labels, name, image, containerId, mounts };
    return mounts.length > 0 ? [writer] : [];
  });
}

/** The file's path below the Pod's emptyDir volumes; undefined if the container does not write it. */
export function pathInVolumes({ path, selector }: MountedFile, writer: Writer): string | undefined {
  const selected =
    (selector.container ?? writer.name) === writer.name &&
    Object.entries(selector.labels).every(([key, value]) => (podLabel(writer.labels, key) ?? "") === value);
  const mount = selected ? writer.mounts.find((one) => `${path}/`.startsWith(`${one.path}/`)) : undefined;
  const inside = mount && posix.join("/", mount.folder, path.slice(mount.path.length));
  // The Pod's author chose the subPath, and `tail` would read a list or a glob in that too.
  return inside && !ESCAPING_PATH.test(inside) ? inside : undefined;
}

/** A source and a filter for each container that writes one of the files, in an order that never depends on chance. */
export function mountedSections(
  namespace: { readonly name: string; readonly labels: Labels },
  files: readonly MountedFile[],
  writers: readonly Writer[],
  { id, kubeletRoot, logRoot }: NodeSettings,
): Section[] {
  const tailed = new Set<string>();
  const sorted = writers.toSorted((a, b) => compareText(a.pod, b.pod));
  const sectionsFor = (file: MountedFile, writer: Writer): Section[] => {
    const inside = pathInVolumes(file, writer);
    if (!inside) return [];
    const path = posix.join(kubeletRoot, "pods", writer.uid, "volumes/kubernetes.io~empty-dir", inside);
    const hash = nameHash(id, `${writer.uid}-${writer.name}-${path}`);
    if (tailed.has(hash)) return [];
    tailed.add(hash);
    const tag = `kube.${namespace.name}.${writer.pod}.${writer.name}-${hash}`;
    const tail = { "@type": "tail", path, pos_file: `${logRoot}/kfotail-${hash}.pos`, read_from_head: "true", tag };
    const record = {
      stream: rubyValue(file.path),
      kubernetes: rubyValue({
        container_name: writer.name,
        container_image: writer.image,
        namespace_name: namespace.name,
        pod_name: writer.pod,
        pod_id: writer.uid,
        host: writer.node,
        labels: { ...file.addedLabels, ...writer.labels },
        namespace_labels: namespace.labels,
      }),
      docker: rubyValue({ container_id: writer.containerId }),
      container_info: nameHash(writer.uid, file.path),
    };
    return [
      section("source", "", tail, [file.parse]),
      section("filter", tag, { "@type": "record_modifier" }, [section("record", "", record)]),
    ];
  };
  return files.flatMap((file) => sorted.flatMap((writer) => sectionsFor(file, writer)));
}

/** A source that stands for all that the file may get, so that its `<parse>` is checked before any Pod matches. */
export function sampleSource(namespace: string, file: MountedFile): Section {
  const tail = { "@type": "tail", path: file.path, tag: `kube.${namespace}.sample` };
  return section("source", "", tail, [file.parse], file.parse.at);
}

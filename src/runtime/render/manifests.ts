// From the text of files to objects, as `kubectl apply` and the API server would take them.
import { isRecord } from "../../kube/json.ts";
import * as kinds from "../../kube/kinds.ts";
import {
  type AnyObject,
  describe,
  groupOf,
  isDnsSubdomain,
  isKind,
  type Kind,
  type KubeObject,
} from "../../kube/objects.ts";
import { secretData } from "../../kube/secrets.ts";
import { type Path, parseYamlDocuments, YamlError } from "../../kube/yaml.ts";
import { admit, likelyMeant } from "../api/admit.ts";
import { convert, otherVersion } from "../api/convert.ts";
import { core } from "../api/fields.ts";
import type { Resource } from "../api/resource.ts";
import { type Structural, structural } from "../api/structural.ts";
import { formatProblem, type Problem } from "../problems.ts";

export interface SourceText {
  readonly name: string;
  readonly text: string;
}

export interface Diagnostic {
  readonly severity: "error" | "warning";
  /** `file:line`, where there is one. */
  readonly place?: string;
  /** `Kind namespace/name` */
  readonly subject?: string;
  readonly message: string;
}

export interface Manifests {
  /** In their stored versions, with namespaces filled in. Those with an error are left out. */
  readonly objects: KubeObject[];
  readonly diagnostics: Diagnostic[];
  /** Where a field such as `spec.ports[0]` of one of the objects was written. */
  placeOf(object: KubeObject, field?: string): string | undefined;
}

export function formatDiagnostic({ severity, place, subject, message }: Diagnostic): string {
  return [place, severity, subject, message].filter(Boolean).join(": ");
}

type Locate = (path: Path) => string;

const CLUSTER_SCOPED = Object.values(kinds).filter((kind) => typeof kind === "object" && !kind.namespaced) as Kind[];
const ANYTHING: Structural = { "x-kubernetes-preserve-unknown-fields": true };

function pathOf(field: string): Path {
  return [...field.matchAll(/\[(\d+)\]|[^.[\]]+/g)].map(([text, index]) =>
    index === undefined ? text : Number(index),
  );
}

/** The objects of a document, with those of any `List` spread out. */
function* spread(value: unknown, locate: Locate): Generator<[unknown, Locate]> {
  if (!isRecord(value) || !String(value.kind).endsWith("List") || !("items" in value)) yield [value, locate];
  else if (Array.isArray(value.items)) {
    for (const [i, item] of value.items.entries()) yield* spread(item, (path) => locate(["items", i, ...path]));
  }
}

function identityProblem(value: unknown): Problem | undefined {
  if (!isRecord(value))
    return {
      field: "This document",
      problem: "is not a Kubernetes object",
      remedy: "Give it apiVersion, kind and metadata.",
    };
  const name = isRecord(value.metadata) ? (value.metadata.name ?? value.metadata.generateName) : undefined;
  const fields = { apiVersion: value.apiVersion, kind: value.kind, "metadata.name": name };
  const [field] = Object.entries(fields).find(([, text]) => typeof text !== "string" || text === "") ?? [];
  return field ? { field, problem: "is missing, or is not text", remedy: "Set it." } : undefined;
}

function wholeSchema(spec: Structural): Structural {
  const metadata = { ...structural(core("ObjectMeta")), ...ANYTHING };
  return { type: "object", properties: { apiVersion: ANYTHING, kind: ANYTHING, metadata, spec, status: ANYTHING } };
}

/** The object as the API server would store it, or why it would be refused. */
function stored(resource: Resource, object: AnyObject): AnyObject | Problem[] {
  const versions = [
    resource.apiVersion,
    ...(resource.otherVersions ?? []).map(({ name }) => `${groupOf(resource)}/${name}`),
  ];
  if (!versions.includes(object.apiVersion))
    return [{ field: "apiVersion", problem: "is not a version of this kind", remedy: `Use ${versions.join(" or ")}.` }];
  if (!isDnsSubdomain(object.metadata.name)) {
    return [
      {
        field: "metadata.name",
        problem: "is not a valid name",
        remedy: "Use lower-case letters, digits, dashes and dots.",
      },
    ];
  }
  const { spec } = otherVersion(resource, object.apiVersion) ?? resource;
  const { value, unknown, invalid } = admit(wholeSchema(structural(spec)), { ...object, spec: object.spec ?? {} }, []);
  if (unknown.length + invalid.length > 0) return [...unknown, ...invalid];
  const admitted = {
    ...(value as AnyObject),
    ...(object.spec === undefined || object.spec === null ? { spec: undefined } : {}),
  };
  return convert(resource, admitted, resource.apiVersion);
}

function context(resources: readonly Resource[], object: AnyObject): AnyObject | Problem[] {
  const siblings = resources.filter((resource) => groupOf(resource) === groupOf(object)).map(({ kind }) => kind);
  const meant = likelyMeant(object.kind, siblings);
  if (meant && Math.abs(meant.length - object.kind.length) <= 2)
    return [{ field: "kind", problem: "is not a known kind", remedy: `Did you mean "${meant}"?` }];
  if (object.kind !== "Secret" || !isRecord(object.stringData)) return object;
  const { stringData, ...secret } = object;
  const texts = Object.entries(stringData).map(([key, text]) => [key, String(text ?? "")]);
  return { ...secret, data: { ...(secret.data as object), ...secretData(Object.fromEntries(texts)) } };
}

export function readManifests(
  sources: readonly SourceText[],
  resources: readonly Resource[],
  defaultNamespace: string,
): Manifests {
  const found = new Map<string, { object: KubeObject; locate: Locate }>();
  const diagnostics: Diagnostic[] = [];

  const take = (value: unknown, locate: Locate): void => {
    const complain = (problems: readonly Problem[], subject?: string): void => {
      for (const problem of problems)
        diagnostics.push({
          severity: "error",
          place: locate(pathOf(problem.field)),
          subject,
          message: formatProblem(problem),
        });
    };
    const problem = identityProblem(value);
    if (problem) {
      complain([problem]);
      return;
    }
    const written = value as AnyObject;
    const resource = resources.find((candidate): boolean => isKind(candidate, written));
    const namespaced = resource?.namespaced ?? !CLUSTER_SCOPED.some((kind): boolean => isKind(kind, written));
    const { name = written.metadata.generateName ?? "", namespace } = written.metadata;
    const object = {
      ...written,
      metadata: { ...written.metadata, name, namespace: namespaced ? namespace || defaultNamespace : undefined },
    };
    const result = resource ? stored(resource, object) : context(resources, object);
    if (Array.isArray(result)) {
      complain(result, describe(object));
      return;
    }
    const id = `${groupOf(object)} ${describe(object)}`;
    const earlier = found.get(id);
    if (earlier)
      diagnostics.push({
        severity: "warning",
        place: locate([]),
        subject: describe(object),
        message: `This replaces the one at ${earlier.locate([])}.`,
      });
    found.set(id, { object: result, locate });
  };

  for (const { name, text } of sources) {
    try {
      const documents = parseYamlDocuments(text).filter(({ value }) => value !== null && value !== undefined);
      if (documents.length === 0)
        diagnostics.push({ severity: "warning", place: name, message: "This holds no objects." });
      for (const { value, lineOf } of documents) {
        for (const item of spread(value, (path) => `${name}:${lineOf(path)}`)) take(...item);
      }
    } catch (error) {
      if (!(error instanceof YamlError)) throw error;
      diagnostics.push({
        severity: "error",
        place: error.line ? `${name}:${error.line}` : name,
        message: `This cannot be read as YAML: ${error.message}.`,
      });
    }
  }
  return {
    objects: [...found.values()].map(({ object }) => object),
    diagnostics,
    placeOf: (object, field = "") => found.get(`${groupOf(object)} ${describe(object)}`)?.locate(pathOf(field)),
  };
}

// Conversion between v1alpha1 and the stored v1beta1.
import { isRecord, type JsonObject, sameJson } from "../../../kube/json.ts";
import type { AnyObject } from "../../../kube/objects.ts";
import { SYSTEM_NAMESPACES } from "./pipeline-fields.ts";

type Rewrite = (part: JsonObject) => JsonObject;

/** The other version's spelling of `spec.input`, kept only where converting back would not give it. */
const OTHER_SPELLING = "signalbox.dev/converted-input";

const within =
  (key: string, rewrite: Rewrite): Rewrite =>
  (part) =>
    isRecord(part[key]) ? { ...part, [key]: rewrite(part[key]) } : part;

const rename =
  (from: string, to: string, change = (value: unknown): unknown => value): Rewrite =>
  ({ [from]: value, ...rest }) =>
    value === undefined ? rest : { ...rest, [to]: change(value) };

const inTurn =
  (...rewrites: Rewrite[]): Rewrite =>
  (part) =>
    rewrites.reduce((result, rewrite) => rewrite(result), part);

const listsAny = ({ include, exclude }: JsonObject): boolean =>
  [include, exclude].some((list) => Array.isArray(list) && list.length > 0);

// An empty selector means "all but the system's" in v1alpha1, and "all" in v1beta1.
const namespacesUp: Rewrite = ({ system, ...lists }) => {
  if (listsAny(lists)) return lists;
  return system ? {} : { exclude: SYSTEM_NAMESPACES };
};
const namespacesDown: Rewrite = (lists) => (listsAny(lists) ? lists : { system: true });

const not = (value: unknown): boolean => !value;

interface Direction {
  readonly input: Rewrite;
  readonly output: Rewrite;
}

function directions(logs: boolean): readonly [up: Direction, down: Direction] {
  const forLogs = (...rewrites: Rewrite[]): Rewrite => inTurn(...(logs ? rewrites : []));
  const tls = (...rewrites: Rewrite[]): Rewrite => within("http", within("tls", inTurn(...rewrites)));
  return [
    {
      input: inTurn(
        within("otlp", rename("disabled", "enabled", not)),
        forLogs(rename("application", "runtime"), within("runtime", within("namespaces", namespacesUp))),
      ),
      output: tls(rename("disabled", "insecure"), rename("skipCertificateValidation", "insecureSkipVerify")),
    },
    {
      input: inTurn(
        within("otlp", rename("enabled", "disabled", not)),
        forLogs(within("runtime", within("namespaces", namespacesDown)), rename("runtime", "application")),
      ),
      output: tls(rename("insecure", "disabled"), rename("insecureSkipVerify", "skipCertificateValidation")),
    },
  ];
}

function readSpelling(text: string | undefined): JsonObject | undefined {
  try {
    const value: unknown = JSON.parse(text ?? "null");
    return isRecord(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function convert(object: AnyObject, there: Direction, back: Direction): AnyObject {
  if (!isRecord(object.spec)) return object;
  const { annotations: { [OTHER_SPELLING]: kept, ...annotations } = {}, ...metadata } = object.metadata;
  const spec = within("output", there.output)(object.spec);
  const original = spec.input;
  let input = original;
  if (isRecord(original)) {
    const spelling = readSpelling(kept);
    const converted = spelling && sameJson(back.input(spelling), original) ? spelling : there.input(original);
    if (!sameJson(back.input(converted), original)) annotations[OTHER_SPELLING] = JSON.stringify(original);
    input = converted;
  }
  return {
    ...object,
    metadata: Object.keys(annotations).length > 0 ? { ...metadata, annotations } : metadata,
    spec: { ...spec, input },
  };
}

export function conversions(kind: string): Record<"toStored" | "fromStored", (object: AnyObject) => AnyObject> {
  const [up, down] = directions(kind === "LogPipeline");
  return { toStored: (object) => convert(object, up, down), fromStored: (object) => convert(object, down, up) };
}

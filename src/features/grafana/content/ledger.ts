// The record of what a resource has put into which instance. Only what is recorded is ever deleted.
// It lives in a condition, because conditions are all that every kind's status keeps under grafana-operator's CRDs.
import { compareText, groupBy } from "../../../kube/json.ts";
import { type Custom, conditionOf } from "../../../runtime/api/resource.ts";
import type { ConditionSpec } from "../../../runtime/controller.ts";

export interface Receipt {
  /** The Grafana's `namespace/name`, or {@link EVERY_MATCH}. */
  readonly instance: string;
  /** What identifies the thing in Grafana, among those of its kind. */
  readonly id: string;
  /** Somebody else made it, so it outlives the resource. */
  readonly adopted?: boolean;
  /** We gave out a way into it: a public link, or tokens. */
  readonly shared?: boolean;
  /** Stands for what was sent, where reading it back cannot tell. It holds no hash of a secret. */
  readonly revision?: string;
}

/** Set before the first write to any instance. It is grafana-operator's, so that either can finish what the other began. */
export const FINALIZER = "operator.grafana.com/finalizer";

/** grafana-operator applied the resource, and did not say where. */
export const EVERY_MATCH = "*";

const TYPE = /^Applied\d*$/;
/** The runtime cuts a longer message short. */
const MESSAGE_LIMIT = 4000;
const SENTENCE = /("(?:[^"\\]|\\.)*")(?: \(([^)]*)\))? is in ([^"]*)\.(?= "|$)/g;

function subject({ id, adopted, shared, revision }: Receipt): string {
  const notes = [adopted && "adopted", shared && "shared", revision && `revision ${revision}`].filter(Boolean);
  return JSON.stringify(id) + (notes.length > 0 ? ` (${notes.join(", ")})` : "");
}

/** `Applied`, and `Applied2` onwards if it takes more: `"abc" (adopted) is in shop/grafana, ops/grafana.` */
export function ledgerConditions(receipts: readonly Receipt[]): ConditionSpec[] {
  const messages: string[] = [];
  const sorted = receipts.toSorted((a, b) => compareText(a.instance, b.instance));
  for (const [what, group] of groupBy(sorted, subject)) {
    for (const [i, { instance }] of group.entries()) {
      const sentence = `${what} is in ${instance}.`;
      const last = messages.at(-1);
      const longer = last && (i === 0 ? `${last} ${sentence}` : `${last.slice(0, -1)}, ${instance}.`);
      if (longer && longer.length <= MESSAGE_LIMIT) messages[messages.length - 1] = longer;
      else messages.push(sentence);
    }
  }
  return messages.map((message, i) => ({
    type: i === 0 ? "Applied" : `Applied${i + 1}`,
    status: "True",
    reason: "Recorded",
    message,
  }));
}

export function ledgerText({ status }: Pick<Custom, "status">): string {
  const conditions = (status?.conditions ?? []).filter(({ type }) => TYPE.test(type));
  return conditions.map(({ message }) => message).join(" ");
}

/** Whether the last pass was cut short before it could report, or got no answer to a write. */
export function mayHaveWrittenUnrecorded(object: Custom): boolean {
  const reason = conditionOf(object, "Ready")?.reason;
  return Boolean(object.metadata.finalizers?.includes(FINALIZER)) && (!reason || reason === "ApplyFailed");
}

function unquote(quoted: string): string | undefined {
  try {
    return JSON.parse(quoted);
  } catch {
    return undefined;
  }
}

export function readLedger(object: Pick<Custom, "status">): Receipt[] {
  const text = ledgerText(object);
  if (text === "") return [];
  return [...text.matchAll(SENTENCE)].flatMap(([, quoted = "", noted = "", instances = ""]) => {
    const id = unquote(quoted);
    if (id === undefined) return [];
    const notes = noted.split(", ");
    const revision = notes.find((note) => note.startsWith("revision "))?.slice("revision ".length);
    const flags = { adopted: notes.includes("adopted") || undefined, shared: notes.includes("shared") || undefined };
    return instances.split(", ").map((instance) => ({ instance, id, revision, ...flags }));
  });
}

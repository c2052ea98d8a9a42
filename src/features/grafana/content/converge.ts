// Bringing one thing in one instance to its desired state.
import { describe } from "../../../kube/objects.ts";
import type { AnyContentKind, Call, Desired, Extras } from "./kind.ts";
import { mayHaveWrittenUnrecorded, type Receipt } from "./ledger.ts";

export interface Converged {
  readonly receipt: Receipt;
  readonly extras: Extras<unknown>;
}

/** Finds the thing under its own id, or else by its name. */
async function locate(
  kind: AnyContentKind,
  id: string,
  desired: Desired,
  call: Call,
): Promise<{ id: string; live: unknown }> {
  const live = await kind.find(call.api, id, desired, call.target);
  const namesake = live === undefined ? await kind.findNamesake?.(desired, call) : undefined;
  if (namesake === undefined) return { id, live };
  const holder = await call.holderOf(namesake);
  if (holder) throw new Error(`${describe(holder)} has one of the same name there. Rename one of them`);
  const other = await kind.find(call.api, namesake, desired, call.target);
  return other === undefined ? { id, live } : { id: namesake, live: other };
}

/** A thing of several parts takes several requests, so a write that failed may have made some of them. */
async function isPartlyMade(kind: AnyContentKind, id: string, desired: Desired, call: Call): Promise<boolean> {
  const live = kind.foreignParts && (await kind.find(call.api, id, desired, call.target));
  return live !== undefined && (await kind.foreignParts?.(desired, live, call))?.length === 0;
}

function revisionOf({ revision }: Desired, stamp: unknown): string | undefined {
  const stamped = typeof stamp === "string" || typeof stamp === "number";
  return revision && (stamped ? `${revision}.${String(stamp).replace(/\W/g, "").slice(0, 32)}` : revision);
}

/**
 * `onReceipt` is told as soon as the thing is there, so that a later step's failure cannot leave it unrecorded.
 * `onMissing` is told if it had to be made again.
 */
export async function converge(
  kind: AnyContentKind,
  wantedId: string,
  desired: Desired,
  call: Call,
  hooks: { onReceipt(receipt: Receipt): void; onMissing(): void },
): Promise<Converged> {
  const { id, live } = await locate(kind, wantedId, desired, call);
  const previous = call.previous?.id === id ? call.previous : undefined;
  const found = live !== undefined;
  if (previous && !found) hooks.onMissing();
  const foreign = found && !previous ? await kind.foreignParts?.(desired, live, call) : undefined;
  if (foreign?.length) {
    throw new Error(
      `it exists already, with parts that this resource does not list (${foreign.slice(0, 5).join(", ")}). List them, or use another name`,
    );
  }

  // What had the old id goes first, as it may hold a name that its successor needs.
  if (call.previous && !previous) await retire(kind, call.previous, call);

  let revision = revisionOf(desired, found ? kind.stamp?.(live) : undefined);
  const recorded = revision === undefined ? undefined : previous?.revision;
  const untouched = recorded !== undefined && recorded === revision;
  const same =
    found && (untouched || recorded === undefined) && (await kind.matches(desired, live, { ...call, untouched }));
  if (!same || (!untouched && kind.hidesSecrets?.(desired, live))) {
    const stamp = await kind.write(id, desired, live, call).catch(async (error: unknown) => {
      const begun = !found && !previous && (await isPartlyMade(kind, id, desired, call).catch(() => false));
      if (begun) hooks.onReceipt({ instance: call.target.key, id });
      throw error;
    });
    revision = revisionOf(desired, kind.stamp && stamp);
  }

  const mayBeOurs = id === wantedId && same && mayHaveWrittenUnrecorded(call.object);
  const adopted = found && !kind.isBlank && (previous ? previous.adopted : !mayBeOurs);
  const placed = { instance: call.target.key, id, revision, adopted: adopted || undefined, shared: previous?.shared };
  hooks.onReceipt(placed);
  const extras = (await kind.finish?.(id, desired, call)) ?? {};
  return { receipt: { ...placed, shared: extras.shared || undefined }, extras };
}

/** Deletes what a receipt is for, unless it is somebody else's. */
export async function retire(kind: AnyContentKind, receipt: Receipt, call: Call): Promise<void> {
  if (receipt.adopted) {
    if (receipt.shared && !(await call.holderOf(receipt.id))) await kind.unshare?.(receipt.id, call);
    const message = `${JSON.stringify(receipt.id)} stays in ${receipt.instance}, as it was there before this resource.`;
    call.effects.event("Normal", "LeftInPlace", message);
  } else if (!(await call.holderOf(receipt.id))) await kind.remove(receipt.id, call);
}

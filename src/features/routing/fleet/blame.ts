// An exporter that cannot start stops its whole collector. Its route is then left out, so that the others can roll out.
import { digest } from "../../../kube/json.ts";
import type { Pod } from "../../../kube/kinds.ts";
import type { Destination } from "../destination.ts";
import { changedMembers, type Ledger, type Members } from "./ledger.ts";

/** The collector's last line. Whatever else it logs begins with a time, and has other people's text escaped. */
const START_FAILURE = /^Error: cannot start pipelines: failed to start "([^"]+)" exporter/m;

/** The id of the exporter that a collector's Pod last died of. */
export function fatalExporter({ status }: Pod): string | undefined {
  const [container] = status?.containerStatuses ?? [];
  const ending = container?.state?.terminated ?? container?.lastState?.terminated;
  return START_FAILURE.exec(ending?.message ?? "")?.[1];
}

/** The versions to leave out: the one that this rollout brought with that exporter, and earlier ones until they are edited. */
export function refusedMembers(
  ledger: Ledger,
  exporter: string | undefined,
  destinations: readonly Destination[],
): Members {
  const suspects = exporter ? changedMembers(ledger) : [];
  const isCulprit = ({ key, branches }: Destination): boolean =>
    suspects.includes(key) && branches.some(({ exporters }) => exporters.some(({ id }) => id === exporter));
  return Object.fromEntries(
    destinations.flatMap((destination) => {
      const version = (isCulprit(destination) ? ledger.members : ledger.refused)[destination.key];
      return version && version === digest(destination) ? [[destination.key, version]] : [];
    }),
  );
}

import type { Client } from "../../kube/client.ts";
import { messageOf } from "../../kube/errors.ts";
import { Event } from "../../kube/kinds.ts";
import { type KubeObject, manifest, timestamp } from "../../kube/objects.ts";
import type { Logger } from "../log.ts";

const LONGEST_MESSAGE = 1024;

export interface Happening {
  readonly type: "Normal" | "Warning";
  readonly reason: string;
  readonly message: string;
}

/** Best effort: an Event that cannot be written is logged, and fails nothing. */
export async function recordEvent(client: Client, log: Logger, about: KubeObject, happening: Happening): Promise<void> {
  const { name, namespace, uid } = about.metadata;
  const now = timestamp(Date.now());
  const event = manifest(Event, {
    ...happening,
    metadata: {
      name: `${name.slice(0, 200).replace(/[-.]+$/, "")}.${process.hrtime.bigint().toString(16)}`,
      namespace: namespace ?? "default",
    },
    involvedObject: { apiVersion: about.apiVersion, kind: about.kind, name, namespace, uid },
    message: happening.message.slice(0, LONGEST_MESSAGE).toWellFormed(),
    source: { component: "signalbox" },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  });
  await client
    .create(Event, event)
    .catch((error) => log.debug({ error: messageOf(error) }, "an Event was not recorded"));
}

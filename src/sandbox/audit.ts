import { createReadStream } from "node:fs";
import { getOrCreate } from "../kube/json.ts";
import type { AuditedRequest } from "./cluster-api.ts";

export const AUDITED_GROUP = "signalbox:audited";
export const AUDIT_LOG = "logs/audit.log";

/** One event for each request: when a watch starts, and when anything else ends. */
export const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [
    { level: "Metadata", userGroups: [AUDITED_GROUP], verbs: ["watch"], omitStages: ["ResponseComplete"] },
    { level: "Metadata", userGroups: [AUDITED_GROUP], omitStages: ["ResponseStarted"] },
  ],
};

interface AuditEvent {
  verb: string;
  user: { username: string };
  userAgent?: string;
  objectRef?: { resource?: string; subresource?: string; namespace?: string; name?: string };
  responseStatus?: { code?: number };
  requestReceivedTimestamp: string;
  stageTimestamp: string;
}

function requestOf({ verb, objectRef = {}, ...event }: AuditEvent): AuditedRequest {
  return {
    verb,
    resource: [objectRef.resource, objectRef.subresource].filter(Boolean).join("/"),
    namespace: objectRef.namespace,
    name: objectRef.name,
    code: event.responseStatus?.code ?? 0,
    userAgent: event.userAgent ?? "",
    receivedAt: Date.parse(event.requestReceivedTimestamp),
    completedAt: Date.parse(event.stageTimestamp),
  };
}

/** Follows the API server's audit log, reading each part of it once. */
export class AuditLog {
  readonly #path: string;
  readonly #byUser = new Map<string, AuditedRequest[]>();
  #offset = 0;
  #reading: Promise<void> = Promise.resolve();

  constructor(path: string) {
    this.#path = path;
  }

  async requestsOf(user: string): Promise<AuditedRequest[]> {
    const readOn = (): Promise<void> => this.#readOn();
    this.#reading = this.#reading.then(readOn, readOn);
    await this.#reading;
    return [...(this.#byUser.get(user) ?? [])];
  }

  async #readOn(): Promise<void> {
    let unfinished = "";
    for await (const text of createReadStream(this.#path, { start: this.#offset, encoding: "utf8" })) {
      const lines = `${unfinished}${text}`.split("\n");
      unfinished = lines.pop() ?? "";
      for (const line of lines) {
        this.#offset += Buffer.byteLength(line) + 1;
        // A server that is killed while writing leaves part of an event in front of its successor's first.
        const event: AuditEvent = JSON.parse(line.slice(line.lastIndexOf('{"kind":"Event"')));
        getOrCreate(this.#byUser, event.user.username, () => []).push(requestOf(event));
      }
    }
  }
}

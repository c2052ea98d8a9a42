// What one stand-in Grafana holds, and how it differs from others.
import { randomBytes } from "node:crypto";
import type { JsonObject } from "../../../src/kube/json.ts";

export const VERSIONS = { 11: "11.0.0", 12: "12.0.0", 13: "13.1.3" } as const;

/** Behaviour that Grafana's documents leave open, or that is said to vary. Each is on in the usual profile. */
export const DOUBTS = [
  "conflictIs412",
  "rejectsUnknownFolder",
  "rejectsBadDashboardUid",
  "keepsNulls",
  "savesIdenticalContent",
  "guardsProvisionedDashboards",
  "searchDefaultsTo1000",
  "rejectsLargeSearch",
  "takenFolderIs409",
  "refusalIs400",
  "permissionsReplace",
  "secretsSurvivePut",
  "singleDefault",
  "guardsReadOnlyDatasources",
  "preferencesPutResets",
  "redactsSecrets",
  "checksReceivers",
  "pagesObjects",
] as const;

export type Doubt = (typeof DOUBTS)[number];

export interface Profile {
  readonly major: keyof typeof VERSIONS;
  /** The doubts that go the other way. */
  readonly contrary?: readonly Doubt[];
}

export interface Dashboard {
  model: JsonObject;
  folderUid: string;
  version: number;
  provisioned?: boolean;
  /** Set if it was last saved in the v2 schema, when `model` is its spec. */
  v2?: boolean;
  share?: JsonObject;
}

export interface Folder {
  title: string;
  parentUid: string;
  version: number;
  grants: JsonObject[];
}

export interface Account extends JsonObject {
  id: number;
  name: string;
  tokens: { id: number; name: string; key: string; expiration?: string }[];
}

/** Everything that a wipe loses. */
export class Database {
  readonly dashboards = new Map<string, Dashboard>();
  readonly folders = new Map<string, Folder>();
  readonly datasources = new Map<string, JsonObject & { secrets: JsonObject; version: number }>();
  readonly panels = new Map<string, JsonObject & { version: number }>();
  readonly rules = new Map<string, JsonObject>();
  /** By folder uid and group name. */
  readonly intervals = new Map<string, number>();
  readonly integrations = new Map<string, JsonObject>([
    [
      "default",
      { uid: "default", name: "grafana-default-email", type: "email", settings: { addresses: "<example@email.com>" } },
    ],
  ]);
  readonly templates = new Map<string, JsonObject>();
  readonly timings = new Map<string, JsonObject>();
  readonly accounts = new Map<number, Account>();
  readonly playlists = new Map<string, { metadata: JsonObject; spec: unknown; version: number }>();
  policy: JsonObject | undefined;
  preferences: JsonObject = {};
  #lastId = 0;

  nextId(): number {
    this.#lastId += 1;
    return this.#lastId;
  }
}

/** An answer other than 200. */
export class Reply {
  readonly code: number;
  readonly body: unknown;

  constructor(code: number, body?: unknown) {
    this.code = code;
    this.body = body;
  }
}

export function refuse(code: number, message: string, status?: string): never {
  throw new Reply(code, { message, status });
}

export interface Request {
  readonly db: Database;
  readonly major: Profile["major"];
  readonly query: URLSearchParams;
  readonly body: JsonObject;
  /** Empty if the request asked for an object that stays editable. */
  readonly provenance: string;
  usual(doubt: Doubt): boolean;
}

/** By method and path, in which `:name` is a parameter. A handler returns a body or a {@link Reply}. */
export type Routes = Record<string, (request: Request, ...parameters: string[]) => unknown>;

export const found = <T>(value: T | undefined, what: string): T => value ?? refuse(404, `${what} not found`);

export const isUid = (uid: string): boolean => /^[\w-]{1,40}$/.test(uid);

export const newUid = (): string => randomBytes(7).toString("hex");

/** A member of a body, which must be of the type that the server decodes it into. */
export function text(body: JsonObject, key: string): string {
  const value = body[key] ?? "";
  return typeof value === "string" ? value : refuse(400, `bad request data: ${key} is not a string`);
}

export function required(body: JsonObject, key: string): string {
  return text(body, key) || refuse(400, `${key} is required`);
}

export function page<T>(items: T[], query: URLSearchParams, limit: number): T[] {
  const start = (Number(query.get("page") || 1) - 1) * limit;
  return items.slice(start, start + limit);
}

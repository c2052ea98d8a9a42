// The stand-in's alert provisioning API.
import { isRecord, type JsonObject } from "../../../src/kube/json.ts";
import { checkFolder } from "./dashboards.ts";
import {
  type Database,
  found,
  isUid,
  newUid,
  Reply,
  type Request,
  type Routes,
  refuse,
  required,
  text,
} from "./state.ts";

const DEFAULT_POLICY = { receiver: "grafana-default-email", group_by: ["grafana_folder", "alertname"] };
const SECURE_SETTINGS: Record<string, readonly string[]> = {
  slack: ["url", "token"],
  webhook: ["password"],
  pagerduty: ["integrationKey"],
};
const SECONDS: Record<string, number> = { w: 604_800, d: 86_400, h: 3600, m: 60, s: 1 };

const list = (value: unknown): JsonObject[] => (Array.isArray(value) ? value : []);

/** Grafana parses a duration, and prints it in the largest units: `90s` as `1m30s`. */
function respelled(duration: string): string {
  if (!/^(\d+[wdhms])+$/.test(duration)) refuse(400, `not a valid duration string: ${duration}`);
  let left = [...duration.matchAll(/(\d+)(\w)/g)].reduce(
    (sum, [, n, unit = ""]) => sum + Number(n) * (SECONDS[unit] ?? 0),
    0,
  );
  const terms = Object.entries(SECONDS).map(([unit, size]) => {
    const count = Math.floor(left / size);
    left -= count * size;
    return count ? `${count}${unit}` : "";
  });
  return terms.join("") || "0s";
}

/** An object that was provisioned cannot be taken back to editable by a write. */
function checkProvenance(old: JsonObject | undefined, { provenance }: Request): void {
  if (old?.provenance && old.provenance !== provenance) refuse(409, "cannot change provenance");
}

function saveRule(request: Request, rule: JsonObject): JsonObject {
  const { db, provenance } = request;
  const uid = text(rule, "uid") || newUid();
  for (const key of ["title", "folderUID", "ruleGroup", "noDataState", "execErrState"]) required(rule, key);
  if (!isUid(uid) || list(rule.data).length === 0) refuse(400, "invalid alert rule");
  checkFolder(request, text(rule, "folderUID"));
  const old = db.rules.get(uid);
  checkProvenance(old, request);
  const data = list(rule.data).map((query) => ({
    queryType: "",
    ...query,
    relativeTimeRange: { from: 0, to: 0, ...(query.relativeTimeRange as JsonObject) },
    model: { intervalMs: 1000, maxDataPoints: 43_200, ...(query.model as JsonObject) },
  }));
  const filled = { id: old?.id ?? db.nextId(), orgID: 1, updated: new Date().toISOString(), provenance };
  const stored = { isPaused: false, ...rule, uid, data, for: respelled(text(rule, "for") || "0s"), ...filled };
  db.rules.delete(uid);
  db.rules.set(uid, stored);
  return stored;
}

const rulesOf = (db: Database, folder: string, group: string): JsonObject[] =>
  [...db.rules.values()].filter((rule) => rule.folderUID === folder && rule.ruleGroup === group);

function groupBody(db: Database, folderUid: string, title: string): JsonObject {
  const rules = rulesOf(db, folderUid, title);
  found(rules[0], "rule group");
  return { title, folderUid, interval: db.intervals.get(`${folderUid}/${title}`) ?? 60, rules };
}

function routesOf(route: JsonObject): JsonObject[] {
  return [route, ...list(route.routes).flatMap(routesOf)];
}

function storedRoute(route: JsonObject): JsonObject {
  const timings = ["group_wait", "group_interval", "repeat_interval"].filter((key) => route[key]);
  return {
    ...route,
    ...Object.fromEntries(timings.map((key) => [key, respelled(text(route, key))])),
    object_matchers: (route.object_matchers as string[][] | undefined)?.toSorted(),
    routes: route.routes ? list(route.routes).map(storedRoute) : undefined,
  };
}

const isInPolicy = (db: Database, uses: (route: JsonObject) => boolean): boolean =>
  routesOf(db.policy ?? DEFAULT_POLICY).some(uses);

function saveIntegration(request: Request, uid: string): Reply {
  const { db, body, provenance } = request;
  if (!isUid(uid) || !isRecord(body.settings)) refuse(400, "invalid object specification");
  checkProvenance(db.integrations.get(uid), request);
  const fields = { uid, name: required(body, "name"), type: required(body, "type"), settings: body.settings };
  db.integrations.set(uid, { ...fields, disableResolveMessage: body.disableResolveMessage === true, provenance });
  return new Reply(202, shownIntegration(request, fields));
}

function shownIntegration({ usual }: Request, integration: JsonObject): JsonObject {
  const settings = { ...(integration.settings as JsonObject) };
  for (const key of usual("redactsSecrets") ? (SECURE_SETTINGS[String(integration.type)] ?? []) : []) {
    if (settings[key]) settings[key] = "[REDACTED]";
  }
  return { ...integration, settings };
}

function saveTiming(request: Request, name: string, code: number): Reply {
  checkProvenance(request.db.timings.get(name), request);
  const intervals = list(request.body.time_intervals).map((interval) => ({
    ...interval,
    weekdays: (interval.weekdays as string[] | undefined)?.map((day) => day.toLowerCase()),
  }));
  request.db.timings.set(name, { name, time_intervals: intervals, provenance: request.provenance, version: newUid() });
  return new Reply(code, request.db.timings.get(name));
}

const ROUTES: Routes = {
  "POST alert-rules": (request) => {
    if (request.db.rules.has(text(request.body, "uid"))) refuse(400, "a conflicting alert rule is found");
    return new Reply(201, saveRule(request, request.body));
  },
  "GET alert-rules/:uid": ({ db }, uid) => found(db.rules.get(uid), "rule"),
  "GET folder/:folder/rule-groups/:group": ({ db }, folder, group) => groupBody(db, folder, group),
  "PUT folder/:folder/rule-groups/:group": (request, folderUID, ruleGroup) => {
    const { db, body, major } = request;
    const [rules, interval] = [list(body.rules), Number(body.interval)];
    if (!(interval > 0) || interval % 10 !== 0)
      refuse(400, "interval must be a multiple of the scheduler's 10 seconds");
    if (major === 11 && rules.some(({ uid }) => uid && !db.rules.has(String(uid))))
      refuse(500, "could not find alert rule");
    const saved = rules.map((rule) => saveRule(request, { ...rule, folderUID, ruleGroup }));
    for (const rule of rulesOf(db, folderUID, ruleGroup)) if (!saved.includes(rule)) db.rules.delete(String(rule.uid));
    db.intervals.set(`${folderUID}/${ruleGroup}`, interval);
    return groupBody(db, folderUID, ruleGroup);
  },
  "DELETE folder/:folder/rule-groups/:group": ({ db }, folder, group) => {
    for (const { uid } of list(groupBody(db, folder, group).rules)) db.rules.delete(String(uid));
    return new Reply(204);
  },

  "GET contact-points": (request) =>
    [...request.db.integrations.values()]
      .filter(({ name }) => name === (request.query.get("name") || name))
      .map((integration) => shownIntegration(request, integration)),
  "POST contact-points": (request) => {
    const uid = text(request.body, "uid") || newUid();
    if (request.db.integrations.has(uid)) refuse(400, "a contact point with that uid already exists");
    return saveIntegration(request, uid);
  },
  "PUT contact-points/:uid": (request, uid) =>
    found(request.db.integrations.get(uid), "contact point") && saveIntegration(request, uid),
  "DELETE contact-points/:uid": ({ db, major }, uid) => {
    const name = db.integrations.get(uid)?.name;
    const isLast = [...db.integrations.values()].filter((other) => other.name === name).length === 1;
    if (isLast && isInPolicy(db, ({ receiver }) => receiver === name))
      refuse(major === 11 ? 500 : 409, "contact point is in use");
    db.integrations.delete(uid);
    return new Reply(202, { message: "contactpoint deleted" });
  },

  "GET policies": ({ db }) => db.policy ?? DEFAULT_POLICY,
  "PUT policies": ({ db, body, provenance, usual }) => {
    required(body, "receiver");
    const names = [...db.integrations.values()].map(({ name }) => name);
    const unknown = routesOf(body).find(({ receiver }) => receiver && !names.includes(receiver));
    if (unknown && usual("checksReceivers")) refuse(400, `receiver '${unknown.receiver}' does not exist`);
    db.policy = { ...storedRoute(body), provenance };
    return new Reply(202, { message: "policies updated" });
  },
  "DELETE policies": ({ db }) => {
    db.policy = undefined;
    return new Reply(202, DEFAULT_POLICY);
  },

  "GET mute-timings": ({ db }) => [...db.timings.values()],
  "POST mute-timings": (request) => {
    const name = required(request.body, "name");
    return request.db.timings.has(name)
      ? refuse(400, "a time interval with this name exists")
      : saveTiming(request, name, 201);
  },
  "GET mute-timings/:name": ({ db }, name) => found(db.timings.get(name), "time interval"),
  "PUT mute-timings/:name": (request, name) =>
    found(request.db.timings.get(name), "time interval") && saveTiming(request, name, 202),
  "DELETE mute-timings/:name": ({ db }, name) => {
    const uses = (route: JsonObject): boolean =>
      [route.mute_time_intervals, route.active_time_intervals].flat().includes(name);
    if (isInPolicy(db, uses)) refuse(409, "time interval is in use");
    db.timings.delete(name);
    return new Reply(204);
  },

  "GET templates/:name": ({ db }, name) => found(db.templates.get(name), "template"),
  "PUT templates/:name": (request, name) => {
    checkProvenance(request.db.templates.get(name), request);
    const template = required(request.body, "template").trim();
    request.db.templates.set(name, { name, template, provenance: request.provenance, version: newUid() });
    return new Reply(202, request.db.templates.get(name));
  },
  "DELETE templates/:name": ({ db }, name) => {
    db.templates.delete(name);
    return new Reply(204);
  },
};

export const ALERTING_ROUTES: Routes = Object.fromEntries(
  Object.entries(ROUTES).map(([route, handler]) => [route.replace(" ", " /api/v1/provisioning/"), handler]),
);

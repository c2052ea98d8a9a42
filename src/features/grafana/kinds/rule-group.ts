import type { JsonObject } from "../../../kube/json.ts";
import { formatDuration } from "../../../kube/time.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { GrafanaAlertRuleGroup, type Rule } from "../api/alerting.ts";
import { GrafanaFolder } from "../api/dashboards.ts";
import { path } from "../client/api.ts";
import { covers, equivalent } from "../content/compare.ts";
import { defineContent } from "../content/kind.ts";
import { alertingDuration, withComparableTimings } from "./durations.ts";
import { chooseFolder, existingFolder, uidIn } from "./folders.ts";
import { revisionOf } from "./values.ts";

const RULES = "/api/v1/provisioning/alert-rules";

interface ApiRule extends JsonObject {
  readonly uid: string;
  readonly for?: string;
  readonly keep_firing_for?: string;
  readonly notification_settings?: Rule["notificationSettings"];
}

interface Group {
  readonly interval: number;
  readonly rules?: readonly ApiRule[];
}

/** An id is the folder's uid, a slash, and the group's name. */
function groupPath(id: string): string {
  const slash = id.indexOf("/");
  return path`/api/v1/provisioning/folder/${id.slice(0, slash)}/rule-groups/${id.slice(slash + 1)}`;
}

const wholeSeconds = (text: string | undefined): number => Math.round((alertingDuration(text) ?? 0) / 1000);

function toApi(rule: Rule): ApiRule {
  const { keepFiringFor, notificationSettings, record, dashboardUid, panelId, annotations, ...rest } = rule;
  const link = dashboardUid && { __dashboardUid__: dashboardUid, ...(panelId && { __panelId__: String(panelId) }) };
  return {
    ...rest,
    for: formatDuration(1000 * wholeSeconds(rule.for)),
    keep_firing_for: keepFiringFor && formatDuration(1000 * wholeSeconds(keepFiringFor)),
    annotations: link ? { ...link, ...annotations } : annotations,
    notification_settings: notificationSettings,
    record: record && { from: record.from, metric: record.metric, target_datasource_uid: record.targetDatasourceUid },
  };
}

/** Grafana drops a recording rule's alerting fields. */
function comparable(rule: ApiRule): unknown {
  const { title, labels, annotations, isPaused, record, notification_settings: notifying } = rule;
  const alerting = {
    condition: rule.condition,
    states: [rule.noDataState, rule.execErrState],
    timings: [wholeSeconds(rule.for), wholeSeconds(rule.keep_firing_for)],
    notifying: notifying && withComparableTimings(notifying),
  };
  return { title, labels, annotations, isPaused, record, ...(!record && alerting) };
}

function sameRule(live: ApiRule | undefined, rule: ApiRule): boolean {
  return (
    live?.uid === rule.uid &&
    equivalent(comparable(live), comparable(rule)) &&
    covers(live.data, rule.data) &&
    covers(live.missingSeriesEvalsToResolve, rule.missingSeriesEvalsToResolve)
  );
}

export const ruleGroup = defineContent({
  resource: GrafanaAlertRuleGroup,
  noun: "AlertGroup",
  reads: [GrafanaFolder],
  desire(resource, view) {
    const { spec, metadata } = resource;
    const folder = chooseFolder(view, metadata.namespace, { uid: spec.folderUID, ref: spec.folderRef });
    if (!folder)
      throw new Refusal({ field: "spec", problem: "names no folder", remedy: "Set folderRef or folderUID." });
    const repeated = spec.rules.findIndex(({ uid }, i) => spec.rules.findIndex((other) => other.uid === uid) < i);
    if (repeated >= 0) {
      throw new Refusal({ field: `spec.rules[${repeated}].uid`, problem: "is used twice", remedy: "Change one." });
    }
    const id = spec.name || metadata.name;
    const [interval, rules] = [wholeSeconds(spec.interval), spec.rules.map(toApi)];
    return { desired: { id, revision: revisionOf(resource), folder, interval, rules, editable: spec.editable } };
  },
  identify: ({ id, folder }, target) => `${uidIn(folder, target.key)}/${id}`,
  async find(api, id) {
    const group = await api.get<Group>(groupPath(id));
    return group?.rules?.length ? group : undefined;
  },
  matches: ({ interval, rules }, live) =>
    live.interval === interval &&
    live.rules?.length === rules.length &&
    rules.every((rule, i) => sameRule(live.rules?.[i], rule)),
  foreignParts: ({ rules }, live) =>
    (live.rules ?? []).map(({ uid }) => uid).filter((uid) => !rules.some((rule) => rule.uid === uid)),
  async write(id, { id: title, folder, interval, rules, editable }, live, call) {
    const { api } = call;
    const folderUid = await existingFolder(folder, call);
    const placed = rules.map((rule) => ({ ...rule, folderUID: folderUid, ruleGroup: title, orgID: 1 }));
    // Before 11.6, a group's PUT refuses a uid that does not exist yet.
    for (const rule of placed.filter(({ uid }) => !live?.rules?.some((other) => other.uid === uid))) {
      const elsewhere = await api.get<{ folderUID: string; ruleGroup: string }>(RULES + path`/${rule.uid}`);
      if (elsewhere)
        throw new Error(`the rule uid ${rule.uid} is taken by the group ${elsewhere.ruleGroup}. Change it`);
      await api.send("POST", RULES, rule, { editable });
    }
    await api.send("PUT", groupPath(id), { title, folderUid, interval, rules: placed }, { editable });
  },
  remove: (id, { api, object }) =>
    api.delete(groupPath(id), { editable: (object.spec as { editable?: boolean }).editable }),
});

// Notification templates and mute timings, which Grafana knows by name.
import { GrafanaMuteTiming, GrafanaNotificationTemplate } from "../api/alerting.ts";
import { path } from "../client/api.ts";
import { equivalent } from "../content/compare.ts";
import { defineContent } from "../content/kind.ts";

const TIMINGS = "/api/v1/provisioning/mute-timings";

const templatePath = (name: string): string => path`/api/v1/provisioning/templates/${name}`;
const timingPath = (name: string): string => TIMINGS + path`/${name}`;

/** Grafana trims a template, and wraps one that defines nothing in a definition of its own name. */
function storedForms(name: string, template: string): string[] {
  const trimmed = template.trim();
  const indented = trimmed.replace(/^/gm, "  ");
  return [trimmed, `{{ define "${name}" }}\n${indented}\n{{ end }}`];
}

export const notificationTemplate = defineContent({
  resource: GrafanaNotificationTemplate,
  noun: "NotificationTemplate",
  desire: ({ spec }) => ({
    desired: { id: spec.name, template: spec.template ?? "", editable: spec.editable ?? true },
  }),
  find: (api, name) => api.get<{ template?: string }>(templatePath(name)),
  matches: ({ id, template }, live) => storedForms(id, template).includes((live.template ?? "").trim()),
  write: (name, { template, editable }, _, { api }) => api.send("PUT", templatePath(name), { template }, { editable }),
  remove: (name, { api }) => api.delete(templatePath(name)),
});

/** Grafana gives the names of days and months in lower case. */
const lowerCased = (intervals: unknown): unknown => JSON.parse(JSON.stringify(intervals ?? []).toLowerCase());

export const muteTiming = defineContent({
  resource: GrafanaMuteTiming,
  noun: "MuteTiming",
  desire: ({ spec }) => ({ desired: { id: spec.name, intervals: spec.time_intervals, editable: spec.editable } }),
  find: (api, name) => api.get<{ time_intervals?: unknown }>(timingPath(name)),
  matches: ({ intervals }, live) => equivalent(lowerCased(live.time_intervals), lowerCased(intervals)),
  write(name, { intervals, editable }, live, { api }) {
    const [method, to] = live ? ["PUT", timingPath(name)] : ["POST", TIMINGS];
    return api.send(method, to, { name, time_intervals: intervals }, { editable });
  },
  remove: (name, { api }) => api.delete(timingPath(name)),
});

// Alert rules, and how their notifications travel.
import * as z from "zod";
import { anyValue, duration, labelSelector, stringList, stringMap } from "../../../runtime/api/fields.ts";
import { defineResource } from "../../../runtime/api/resource.ts";
import { CONTENT_COLUMNS, contentStatus, editable, folderChoice, GROUP, placement, uid, valuesFrom } from "./common.ts";

const CONTENT = { ...GROUP, columns: CONTENT_COLUMNS, status: contentStatus };

const grouping = {
  receiver: z.string().min(1).describe("The contact point's name."),
  group_by: stringList.optional().describe("The labels by which alerts share a notification."),
  group_wait: z.string().optional().describe("The wait before a group's first notification."),
  group_interval: z.string().optional().describe("The wait before notifying of changes to a group."),
  repeat_interval: z.string().optional().describe("The wait before repeating a notification."),
  mute_time_intervals: stringList.optional().describe("Mute timings during which nothing is sent."),
  active_time_intervals: stringList.optional().describe("Mute timings outside which nothing is sent."),
};

const query = z.object({
  refId: z.string().optional().describe("The name by which other steps refer to it."),
  datasourceUid: z.string().optional().describe("The datasource, or __expr__ for an expression."),
  queryType: z.string().optional().describe("The datasource's type of query."),
  model: anyValue.optional().describe("The query itself."),
  relativeTimeRange: z
    .object({ from: z.int().optional(), to: z.int().optional() })
    .optional()
    .describe("The range, in seconds before now."),
});

const rule = z.object({
  uid: uid.describe("The rule's uid."),
  title: z.string().min(1).max(190).describe("The rule's title."),
  condition: z.string().describe("The refId whose result decides."),
  data: z.array(query).describe("Its queries and expressions."),
  for: z
    .string()
    .regex(/^([0-9]+(\.[0-9]+)?[smhdw])+$/, "a duration such as 5m or 1d")
    .default("0s")
    .describe("How long the condition must hold."),
  keepFiringFor: duration.optional().describe("How long it fires after the condition ends."),
  noDataState: z.enum(["Alerting", "NoData", "OK", "KeepLast"]).describe("Its state when there is no data."),
  execErrState: z.enum(["OK", "Alerting", "Error", "KeepLast"]).describe("Its state when a query fails."),
  missingSeriesEvalsToResolve: z.int().optional().describe("Evaluations after which a missing series resolves."),
  isPaused: z.boolean().optional().describe("Stops evaluating it."),
  labels: stringMap.optional().describe("Labels for its alerts."),
  annotations: stringMap.optional().describe("Annotations for its alerts."),
  dashboardUid: z.string().optional().describe("The dashboard that it links to."),
  panelId: z.int().optional().describe("The panel that it links to."),
  notificationSettings: z.object(grouping).optional().describe("Notifies a contact point directly."),
  record: z
    .object({
      from: z.string().describe("The refId to record."),
      metric: z.string().describe("The metric's name."),
      targetDatasourceUid: z.string().optional().describe("The datasource that stores it."),
    })
    .optional()
    .describe("Makes it a recording rule."),
});

export type Rule = z.output<typeof rule>;

export const GrafanaAlertRuleGroup = defineResource({
  ...CONTENT,
  kind: "GrafanaAlertRuleGroup",
  plural: "grafanaalertrulegroups",
  description: "Alert and recording rules that are evaluated together.",
  spec: z.object({
    ...placement,
    ...folderChoice,
    name: z.string().optional().describe("The group's name; this resource's by default."),
    interval: duration.describe("How often the rules are evaluated."),
    editable: editable.optional(),
    rules: z.array(rule).min(1).describe("All the rules of the group."),
  }),
});

const receiver = z.object({
  type: z.string().min(1).describe("The integration, such as email or slack."),
  settings: anyValue.describe("The integration's settings."),
  uid: uid.optional().describe("Its uid in Grafana."),
  valuesFrom: valuesFrom.optional().describe("Sets the value at a dotted path below settings."),
  disableResolveMessage: z.boolean().optional().describe("Sends nothing when an alert resolves."),
});

export type Receiver = z.output<typeof receiver>;

export const GrafanaContactPoint = defineResource({
  ...CONTENT,
  kind: "GrafanaContactPoint",
  plural: "grafanacontactpoints",
  description: "Where notifications are sent.",
  spec: z.object({
    ...placement,
    name: z.string().optional().describe("The contact point's name; this resource's by default."),
    editable: editable.optional(),
    receivers: z.array(receiver).optional().describe("Its integrations. If empty, the spec itself describes one."),
    ...receiver.partial().shape,
  }),
});

export const route = z.object({
  ...grouping,
  continue: z.boolean().optional().describe("Lets later siblings match too."),
  object_matchers: z.array(stringList).optional().describe("Conditions, each a label, an operator and a value."),
  match_re: stringMap.optional().describe("Regular expressions that labels must match."),
  matchers: z
    .array(
      z.object({
        name: z.string().optional(),
        value: z.string(),
        isEqual: z.boolean().optional(),
        isRegex: z.boolean(),
      }),
    )
    .optional()
    .describe("Conditions, in the older form."),
  provenance: z.string().optional().describe("Set by Grafana; not sent."),
  routes: anyValue.optional().describe("Child routes, with the same fields."),
  routeSelector: labelSelector.optional().describe("Takes the child routes from GrafanaNotificationPolicyRoutes."),
});

export const GrafanaNotificationPolicy = defineResource({
  ...CONTENT,
  kind: "GrafanaNotificationPolicy",
  plural: "grafananotificationpolicies",
  description: "An instance's whole tree of notification routes.",
  spec: z.object({ ...placement, editable: editable.optional(), route: route.describe("The root of the tree.") }),
  status: contentStatus.extend({
    discoveredRoutes: stringList.optional().describe("The routes that selectors found, as namespace/name."),
  }),
});

export const GrafanaNotificationPolicyRoute = defineResource({
  ...GROUP,
  kind: "GrafanaNotificationPolicyRoute",
  plural: "grafananotificationpolicyroutes",
  description: "A route that notification policies take in by its labels.",
  spec: route,
  status: contentStatus,
});

export const GrafanaNotificationTemplate = defineResource({
  ...CONTENT,
  kind: "GrafanaNotificationTemplate",
  plural: "grafananotificationtemplates",
  description: "Templates for the text of notifications.",
  spec: z.object({
    ...placement,
    name: z.string().min(1).describe("The template group's name."),
    template: z.string().optional().describe("The Go template text."),
    editable: editable.optional(),
  }),
});

export const GrafanaMuteTiming = defineResource({
  ...CONTENT,
  kind: "GrafanaMuteTiming",
  plural: "grafanamutetimings",
  description: "Recurring times at which routes stay silent.",
  spec: z.object({
    ...placement,
    name: z.string().min(1).describe("The name by which routes refer to it."),
    editable: editable.default(true),
    time_intervals: z
      .array(
        z.object({
          times: z
            .array(z.object({ start_time: z.string(), end_time: z.string() }))
            .optional()
            .describe("Ranges within a day, as HH:MM."),
          weekdays: stringList.optional().describe("Days of the week, or ranges of them."),
          days_of_month: stringList.optional().describe("Days of the month, or ranges of them."),
          months: stringList.optional().describe("Months, or ranges of them."),
          years: stringList.optional().describe("Years, or ranges of them."),
          location: z.string().optional().describe("The time zone."),
        }),
      )
      .min(1)
      .describe("The times, any of which mutes."),
  }),
});

// A spec of each kind of content, varied by a word.
import {
  GrafanaAlertRuleGroup,
  GrafanaContactPoint,
  GrafanaMuteTiming,
  GrafanaNotificationPolicy,
  GrafanaNotificationTemplate,
} from "../../../src/features/grafana/api/alerting.ts";
import {
  GrafanaDatasource,
  GrafanaManifest,
  GrafanaServiceAccount,
} from "../../../src/features/grafana/api/content.ts";
import { GrafanaDashboard, GrafanaFolder, GrafanaLibraryPanel } from "../../../src/features/grafana/api/dashboards.ts";
import type { JsonObject } from "../../../src/kube/json.ts";
import type { Resource } from "../../../src/runtime/api/resource.ts";

export interface Sample {
  readonly name: string;
  readonly resource: Resource;
  /** The first major version that takes it. */
  readonly since?: number;
  /** `id` names the thing in Grafana. Things that need a folder go into the one with the uid `folderUID`. */
  spec(id: string, word: string, folderUID: string): JsonObject;
}

export const v2Model = (title: string): JsonObject => ({
  title,
  annotations: [],
  elements: {},
  layout: { kind: "GridLayout", spec: { items: [] } },
  links: [],
  tags: [],
  timeSettings: { from: "now-6h", to: "now" },
  variables: [],
});

const expression = { refId: "A", datasourceUid: "__expr__", model: { refId: "A", type: "math", expression: "1 > 0" } };

export const SAMPLES: readonly Sample[] = [
  {
    name: "folder",
    resource: GrafanaFolder,
    spec: (uid, word) => ({ uid, title: `${uid} ${word}` }),
  },
  {
    name: "dashboard",
    resource: GrafanaDashboard,
    spec: (uid, word, folderUID) => ({
      folderUID,
      json: JSON.stringify({ uid, title: uid, tags: [word], gnetId: null }),
    }),
  },
  {
    name: "v2-dashboard",
    resource: GrafanaDashboard,
    since: 13,
    spec: (uid, word, folderUID) => ({ uid, folderUID, json: JSON.stringify(v2Model(`${uid} ${word}`)) }),
  },
  {
    name: "panel",
    resource: GrafanaLibraryPanel,
    spec: (uid, title, folderUID) => ({ folderUID, json: JSON.stringify({ uid, name: uid, type: "text", title }) }),
  },
  {
    name: "datasource",
    resource: GrafanaDatasource,
    spec: (uid, word) => ({
      uid,
      datasource: {
        name: uid,
        type: "prometheus",
        access: "proxy",
        url: `http://${word}.invalid`,
        secureJsonData: { token: "hush" },
      },
    }),
  },
  {
    name: "rules",
    resource: GrafanaAlertRuleGroup,
    spec: (uid, word, folderUID) => ({
      name: uid,
      folderUID,
      interval: "1m",
      rules: [
        {
          uid,
          title: `${uid} ${word}`,
          condition: "A",
          data: [expression],
          for: "1d",
          noDataState: "OK",
          execErrState: "Error",
        },
      ],
    }),
  },
  {
    name: "contact",
    resource: GrafanaContactPoint,
    spec: (uid, title) => ({
      name: uid,
      receivers: [
        { uid, type: "webhook", settings: { url: "http://hook.invalid", username: "u", password: "hush", title } },
      ],
    }),
  },
  {
    name: "policy",
    resource: GrafanaNotificationPolicy,
    spec: (_, word) => {
      const receiver = "grafana-default-email";
      const child = {
        receiver,
        group_wait: "90s",
        object_matchers: [
          ["team", "=", word],
          ["env", "=", "live"],
        ],
      };
      return { route: { receiver, group_by: ["alertname"], routes: [child] } };
    },
  },
  {
    name: "template",
    resource: GrafanaNotificationTemplate,
    spec: (name, word) => ({ name, template: `{{ define "${name}" }}${word}{{ end }}\n` }),
  },
  {
    name: "timing",
    resource: GrafanaMuteTiming,
    spec: (name, word) => ({
      name,
      time_intervals: [{ weekdays: ["Saturday"], days_of_month: [String(word.length)] }],
    }),
  },
  {
    name: "account",
    resource: GrafanaServiceAccount,
    spec: (name, word) => ({ instanceName: "grafana", name, role: word === "first" ? "Viewer" : "Editor" }),
  },
  {
    name: "playlist",
    resource: GrafanaManifest,
    since: 12,
    spec: (name, title) => ({
      template: {
        apiVersion: "playlist.grafana.app/v0alpha1",
        kind: "Playlist",
        metadata: { name },
        spec: { title, interval: "5m", items: [] },
      },
    }),
  },
];

import type { JsonObject } from "../../../kube/json.ts";
import { describe } from "../../../kube/objects.ts";
import type { Custom } from "../../../runtime/api/resource.ts";
import type { Problem } from "../../../runtime/problems.ts";
import { GrafanaDatasource } from "../api/content.ts";
import { path } from "../client/api.ts";
import { covers, equivalent } from "../content/compare.ts";
import { type Call, defineContent } from "../content/kind.ts";
import { readValues, revisionOf, substitute } from "./values.ts";

/** Grafana fills these in when they are not given. */
const DEFAULTED = ["name", "type", "access"] as const;
const EXACT = ["url", "database", "user", "basicAuth", "basicAuthUser", "jsonData"] as const;

interface Body extends JsonObject {
  readonly name?: string;
  readonly isDefault?: boolean;
  readonly secureJsonData?: JsonObject;
}

interface LiveDatasource extends JsonObject {
  readonly uid: string;
  readonly version?: number;
  readonly isDefault?: boolean;
  readonly secureJsonFields?: Record<string, boolean>;
}

const datasourcePath = (uid: string): string => path`/api/datasources/uid/${uid}`;

const secretKeys = ({ secureJsonData = {} }: Body): string[] =>
  Object.keys(secureJsonData).filter((key) => secureJsonData[key]);

/** Another resource whose datasource is the default, and is meant to be. It stays so, or the two would take turns. */
async function defaultHolder(uid: string, call: Call): Promise<Custom | undefined> {
  const all = await call.api.send<LiveDatasource[]>("GET", "/api/datasources");
  const current = all.find(({ isDefault }) => isDefault);
  const holder = current && current.uid !== uid ? await call.holderOf(current.uid) : undefined;
  return (holder?.spec as { datasource?: Body } | undefined)?.datasource?.isDefault ? holder : undefined;
}

async function shouldBeDefault(
  uid: string,
  body: Body,
  live: LiveDatasource | undefined,
  call: Call,
): Promise<boolean> {
  return body.isDefault === true && (live?.isDefault === true || !(await defaultHolder(uid, call)));
}

/** Grafana refuses the whole datasource for a secret setting that is not text, and its message would be withheld. */
function withTextSecrets(body: Body): { body: Body; leftOut: Problem[] } {
  if (!body.secureJsonData) return { body, leftOut: [] };
  const given = Object.entries(body.secureJsonData).filter(([, value]) => value !== null);
  const texts = given.flatMap(([key, value]) => (typeof value === "object" ? [] : [[key, String(value)]]));
  const leftOut = given
    .filter(([, value]) => typeof value === "object")
    .map(([key]) => ({
      field: `spec.datasource.secureJsonData.${key}`,
      problem: "is left out, since Grafana takes only text there",
      remedy: "Make it text, or move it to jsonData.",
    }));
  return { body: { ...body, secureJsonData: Object.fromEntries(texts) }, leftOut };
}

export const datasource = defineContent({
  resource: GrafanaDatasource,
  noun: "Datasource",
  desire(resource, view) {
    const { spec, metadata } = resource;
    const values = readValues(view, resource, spec.valuesFrom, "spec.valuesFrom");
    const { uid, orgId: _, editable: __, ...template } = spec.datasource;
    const { body: filled, warnings } = substitute<Body>(template, values);
    const { body, leftOut } = withTextSecrets(filled);
    const named = spec.uid || uid;
    const desired = {
      id: named || (metadata.uid ?? metadata.name),
      revision: revisionOf(resource, values),
      body,
      // A name that came from a Secret must not go into a URL, where messages and logs would show it.
      namesake: named || body.name !== template.name ? undefined : body.name,
      confidential: values.some(({ secret }) => secret) || secretKeys(body).length > 0,
    };
    return { desired, warnings: [...warnings, ...leftOut], status: { uid: desired.id } };
  },
  find: (api, uid) => api.get<LiveDatasource>(datasourcePath(uid)),
  async findNamesake({ namesake }, { api }) {
    return namesake ? (await api.get<LiveDatasource>(path`/api/datasources/name/${namesake}`))?.uid : undefined;
  },
  matches: async ({ body }, live, call) =>
    DEFAULTED.every((key) => covers(live[key], body[key] || undefined)) &&
    EXACT.every((key) => equivalent(live[key], body[key])) &&
    secretKeys(body).every((key) => live.secureJsonFields?.[key]) &&
    // Some versions make an organisation's first datasource its default, unasked.
    (!body.isDefault || live.isDefault === true || (await defaultHolder(live.uid, call)) !== undefined),
  stamp: ({ version }) => version,
  hidesSecrets: ({ body }) => secretKeys(body).length > 0,
  async write(uid, { body, confidential }, live, call) {
    const isDefault = await shouldBeDefault(uid, body, live, call);
    const [method, to] = live ? ["PUT", datasourcePath(uid)] : ["POST", "/api/datasources"];
    const sent = { ...body, name: body.name || live?.name, access: body.access || "proxy", uid, isDefault };
    const answer = await call.api.send<{ datasource?: LiveDatasource }>(method, to, sent, { confidential });
    return answer.datasource?.version;
  },
  async finish(uid, { body }, call) {
    const holder = body.isDefault ? await defaultHolder(uid, call) : undefined;
    if (!holder) return {};
    const problem = `has no effect in ${call.target.key}, whose default is ${describe(holder)}`;
    return { warnings: [{ field: "spec.datasource.isDefault", problem, remedy: "Set it on only one of them." }] };
  },
  remove: (uid, { api }) => api.delete(datasourcePath(uid)),
});

// The stand-in's datasources and service accounts.
import { isRecord, type JsonObject } from "../../../src/kube/json.ts";
import {
  type Account,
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

const TEXTS = ["name", "type", "access", "url", "user", "database", "basicAuthUser"];

function datasourceBody(db: Database, uid: string): JsonObject {
  const { secrets, ...shown } = found(db.datasources.get(uid), "Data source");
  return { ...shown, secureJsonFields: Object.fromEntries(Object.keys(secrets).map((key) => [key, true])) };
}

const namedDatasource = (db: Database, name: string): string | undefined =>
  [...db.datasources].find(([, datasource]) => datasource.name === name)?.[0];

function saveDatasource({ db, body, usual }: Request, uid: string): unknown {
  const old = db.datasources.get(uid);
  const name = text(body, "name") || `${text(body, "type")}-${newUid()}`;
  if ((namedDatasource(db, name) ?? uid) !== uid) refuse(409, "data source with the same name already exists");
  const given = isRecord(body.secureJsonData) ? body.secureJsonData : {};
  for (const key of Object.keys(given)) text(given, key);
  if (body.isDefault && usual("singleDefault")) for (const other of db.datasources.values()) other.isDefault = false;
  const id = old?.id ?? db.nextId();
  db.datasources.set(uid, {
    ...Object.fromEntries(TEXTS.map((key) => [key, text(body, key)])),
    id,
    uid,
    name,
    orgId: 1,
    readOnly: false,
    isDefault: body.isDefault === true,
    basicAuth: body.basicAuth === true,
    jsonData: body.jsonData ?? {},
    secrets: { ...(usual("secretsSurvivePut") && old?.secrets), ...given },
    version: (old?.version ?? 0) + 1,
  });
  return { id, name, message: "Datasource saved", datasource: datasourceBody(db, uid) };
}

function writableDatasource({ db, usual }: Request, uid: string): { version: number } {
  const datasource = found(db.datasources.get(uid), "Data source");
  if (datasource.readOnly && usual("guardsReadOnlyDatasources")) refuse(403, "Cannot change read-only data source");
  return datasource;
}

const accountOf = (db: Database, id: string): Account => found(db.accounts.get(Number(id)), "service account");

const accountBody = ({ tokens, ...shown }: Account): JsonObject => ({ ...shown, tokens: tokens.length });

function accountSettings(body: JsonObject): JsonObject & { name: string } {
  if (!["Viewer", "Editor", "Admin", "None"].includes(text(body, "role"))) refuse(400, "invalid role specified");
  return { name: required(body, "name"), role: body.role, isDisabled: body.isDisabled === true };
}

export const ACCESS_ROUTES: Routes = {
  "GET /api/datasources": ({ db }) =>
    [...db.datasources.values()]
      .slice(0, 5000)
      .map(({ secrets: _, version: __, basicAuthUser: ___, ...shown }) => shown),
  "POST /api/datasources": (request) => {
    const uid = text(request.body, "uid") || newUid();
    if (request.major >= 12 && !isUid(uid)) refuse(400, "invalid UID");
    if (request.db.datasources.has(uid)) refuse(409, "data source with the same uid already exists");
    return saveDatasource(request, uid);
  },
  "GET /api/datasources/name/:name": ({ db }, name) => datasourceBody(db, namedDatasource(db, name) ?? ""),
  "GET /api/datasources/uid/:uid": ({ db }, uid) => datasourceBody(db, uid),
  "PUT /api/datasources/uid/:uid": (request, uid) => {
    const { version } = writableDatasource(request, uid);
    if ((text(request.body, "uid") || uid) !== uid) refuse(request.major >= 13 ? 400 : 500, "uid cannot change");
    if (Number(request.body.version || version) < version)
      refuse(409, "Datasource has already been updated by someone else");
    return saveDatasource(request, uid);
  },
  "DELETE /api/datasources/uid/:uid": (request, uid) => {
    writableDatasource(request, uid);
    request.db.datasources.delete(uid);
    return { message: "Data source deleted" };
  },

  "POST /api/serviceaccounts": ({ db, body }) => {
    const settings = accountSettings(body);
    const login = `sa-1-${settings.name.toLowerCase().replaceAll(" ", "-")}`;
    if ([...db.accounts.values()].some((other) => other.login === login)) refuse(400, "service account already exists");
    const account = { ...settings, id: db.nextId(), orgId: 1, login, tokens: [] };
    db.accounts.set(account.id, account);
    return new Reply(201, accountBody(account));
  },
  "GET /api/serviceaccounts/search": ({ db, query }) => {
    const matching = [...db.accounts.values()].filter(({ name }) => name.includes(query.get("query") ?? ""));
    return { totalCount: matching.length, page: 1, perPage: 1000, serviceAccounts: matching.map(accountBody) };
  },
  "GET /api/serviceaccounts/:id": ({ db }, id) => accountBody(accountOf(db, id)),
  "PATCH /api/serviceaccounts/:id": ({ db, body }, id) => {
    const account = accountOf(db, id);
    Object.assign(account, accountSettings({ ...account, ...body }));
    return { id: account.id, name: account.name, serviceaccount: accountBody(account) };
  },
  "DELETE /api/serviceaccounts/:id": ({ db }, id) => db.accounts.delete(accountOf(db, id).id) && { message: "deleted" },
  "GET /api/serviceaccounts/:id/tokens": ({ db }, id) => accountOf(db, id).tokens.map(({ key: _, ...shown }) => shown),
  "POST /api/serviceaccounts/:id/tokens": ({ db, body }, id) => {
    const { tokens } = accountOf(db, id);
    const [name, seconds] = [required(body, "name"), Number(body.secondsToLive ?? 0)];
    if (seconds < 0) refuse(400, "invalid SecondsToLive value");
    if (tokens.some((token) => token.name === name)) refuse(409, "a token with that name already exists");
    const token = { id: db.nextId(), name, key: `stand-in-${newUid()}` };
    tokens.push({ ...token, expiration: seconds ? new Date(Date.now() + 1000 * seconds).toISOString() : undefined });
    return token;
  },
  "DELETE /api/serviceaccounts/:id/tokens/:token": ({ db }, id, tokenId) => {
    const account = accountOf(db, id);
    const token = found(
      account.tokens.find((other) => other.id === Number(tokenId)),
      "token",
    );
    account.tokens = account.tokens.filter((other) => other !== token);
    return { message: "Service account token deleted" };
  },
};

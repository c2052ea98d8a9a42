import { Secret } from "../../../kube/kinds.ts";
import { Refusal } from "../../../runtime/problems.ts";
import { type AccountStatus, GrafanaServiceAccount } from "../api/content.ts";
import { type GrafanaApi, path } from "../client/api.ts";
import { type Call, defineContent } from "../content/kind.ts";
import { generatedSecretName, type LiveToken, syncTokens, tokensPath } from "./tokens.ts";

type Account = Omit<AccountStatus, "tokens">;

const accountPath = (id: number): string => path`/api/serviceaccounts/${id}`;

const recordedAccount = ({ object }: Call): AccountStatus | undefined =>
  (object.status as { account?: AccountStatus } | undefined)?.account;

/** An account keeps its login when it is renamed, and after a wipe its number may be another's. */
async function findAccount(
  api: GrafanaApi,
  name: string,
  known: Partial<Account> | undefined,
): Promise<Account | undefined> {
  const byId = known?.id === undefined ? undefined : await api.get<Account>(accountPath(known.id));
  if (byId && byId.login === known?.login) return byId;
  const query = path`/api/serviceaccounts/search?query=${name}&perpage=1000`;
  return (await api.send<{ serviceAccounts?: Account[] }>("GET", query)).serviceAccounts?.find(
    (found) => found.name === name,
  );
}

function findRecorded(name: string, call: Call): Promise<Account | undefined> {
  const recorded = recordedAccount(call);
  return findAccount(call.api, name, recorded?.name === name ? recorded : undefined);
}

export const serviceAccount = defineContent({
  resource: GrafanaServiceAccount,
  noun: "ServiceAccount",
  rights: [{ apiGroups: [""], resources: ["secrets"], verbs: ["get", "create", "update", "delete"] }],
  desire(resource, view) {
    const { spec, metadata, status } = resource;
    const name = spec.name || metadata.name;
    const account = status?.account;
    const tokens = (spec.tokens ?? []).map((token) => {
      const recorded = account?.tokens?.find((other) => other.name === token.name)?.secret?.name;
      const secretName = token.secretName || recorded || generatedSecretName(spec.instanceName, resource, token.name);
      // Its version is here so that losing or editing the Secret causes a new look.
      const version = view.get(Secret, { namespace: metadata.namespace, name: secretName })?.metadata.resourceVersion;
      return { ...token, secretName, version };
    });
    const repeated = tokens.findIndex((token, i) =>
      tokens.slice(0, i).some((other) => other.name === token.name || other.secretName === token.secretName),
    );
    if (repeated >= 0) {
      const problem = "repeats the name or secretName of another";
      throw new Refusal({ field: `spec.tokens[${repeated}]`, problem, remedy: "Change one." });
    }
    const known = account?.name === name ? { id: account.id, login: account.login } : undefined;
    const settings = { name, role: spec.role, isDisabled: spec.isDisabled };
    return { desired: { id: name, settings, tokens, known }, status: { account } };
  },
  find: (api, name, { known }) => findAccount(api, name, known),
  matches: ({ settings: { name, role, isDisabled } }, live) =>
    live.name === name && live.role === role && Boolean(live.isDisabled) === isDisabled,
  async foreignParts({ tokens }, live, { api }) {
    const issued = await api.send<LiveToken[]>("GET", tokensPath(live.id));
    return issued.map(({ name }) => name).filter((name) => !tokens.some((token) => token.name === name));
  },
  write: (_, { settings }, live, { api }) =>
    live ? api.send("PATCH", accountPath(live.id), settings) : api.send("POST", "/api/serviceaccounts", settings),
  async finish(name, { settings, tokens: wanted, known }, call) {
    const live = await findAccount(call.api, name, known);
    if (!live) throw new Error("the account vanished just after it was written");
    const { tokens, warnings } = await syncTokens(live.id, wanted, recordedAccount(call)?.tokens ?? [], call);
    const account = { ...settings, id: live.id, login: live.login, ...(tokens.length > 0 && { tokens }) };
    return { status: { account }, warnings, shared: tokens.length > 0 };
  },
  async unshare(name, call) {
    const live = await findRecorded(name, call);
    if (live) await syncTokens(live.id, [], recordedAccount(call)?.tokens ?? [], call);
  },
  async remove(name, call) {
    const live = await findRecorded(name, call);
    if (live) await call.api.delete(accountPath(live.id));
  },
});

// Each kind's API calls, against every profile of the stand-in. With GRAFANA_URL, and GRAFANA_USER and GRAFANA_PASSWORD
// unless both are "admin", they run against that server too. It must be a throwaway: its notification policy is reset.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Dialer, path } from "../src/features/grafana/client/api.ts";
import { basicAuthorization } from "../src/features/grafana/client/http.ts";
import { converge, retire } from "../src/features/grafana/content/converge.ts";
import { FINALIZER } from "../src/features/grafana/content/ledger.ts";
import { CONTENT_KINDS } from "../src/features/grafana/index.ts";
import { createServices } from "../src/features/grafana/services.ts";
import { parseResource } from "../src/runtime/api/parse.ts";
import { NO_CLUSTER, Snapshot } from "../src/runtime/render/snapshot.ts";
import { SAMPLES } from "./support/grafana/samples.ts";
import { ADMIN, StandInServer } from "./support/grafana/server.ts";
import { SETTINGS } from "./support/grafana/settings.ts";
import { DOUBTS } from "./support/grafana/state.ts";
import { uniqueName } from "./support/objects.ts";

const { GRAFANA_URL, GRAFANA_USER = "admin", GRAFANA_PASSWORD = "admin" } = process.env;
const server = await StandInServer.start();
afterAll(() => server.stop());

const services = createServices(SETTINGS);
const view = new Snapshot([], NO_CLUSTER, 0).view(() => {});
const standIns = [11, 12, 13].flatMap((major) =>
  [[], DOUBTS].map((contrary) => ({
    name: `the stand-in for ${major}${contrary.length > 0 ? ", with every doubt reversed" : ""}`,
    url: server.grafana(`${major}-${contrary.length}`, { major, contrary }).url,
    authorization: basicAuthorization(ADMIN.user, ADMIN.password),
  })),
);
const real = {
  name: "a real Grafana (needs GRAFANA_URL)",
  url: GRAFANA_URL,
  authorization: basicAuthorization(GRAFANA_USER, GRAFANA_PASSWORD),
};

for (const { name, url, authorization } of [...standIns, real]) {
  describe.skipIf(!url)(name, () => {
    const folderUID = uniqueName("contract");
    let [api, major, writes] = [undefined, 0, 0];
    beforeAll(async () => {
      const after = (method) => {
        writes += Number(method !== "GET");
      };
      api = new Dialer(SETTINGS).connect({ url, authorization, timeoutMs: 30_000 }, { after });
      major = Number.parseInt((await api.get("/api/frontend/settings")).buildInfo.version, 10);
      await api.send("POST", "/api/folders", { uid: folderUID, title: folderUID });
      // The sample policy names it, and not every version starts with it.
      const email = { name: "grafana-default-email", type: "email", settings: { addresses: "nobody@example.com" } };
      const contactPoints = "/api/v1/provisioning/contact-points";
      if (!(await api.get(`${contactPoints}?name=${email.name}`))?.length) await api.send("POST", contactPoints, email);
    });
    afterAll(() => api?.delete(path`/api/folders/${folderUID}`));

    /** One resource's passes, with its receipt carried from each to the next. */
    function resourceOf(resource, client, finalizers = []) {
      const kind = CONTENT_KINDS.find((candidate) => candidate.resource === resource);
      const metadata = { namespace: "shop", name: "sample", uid: crypto.randomUUID(), finalizers };
      const target = { key: "shop/grafana", tenantNamespace: "default" };
      const self = { receipt: undefined, events: [] };
      let last: Record<string, unknown>;
      self.apply = async (spec, generation = 1) => {
        const object = { metadata: { ...metadata, generation }, spec: { instanceSelector: {}, ...spec } };
        const { value } = parseResource(resource, object);
        const { desired } = kind.desire(value, view, { services });
        const id = kind.identify?.(desired, target) ?? desired.id;
        const effects = {
          client: client ?? { get: async () => value },
          read: async (read) => read(view),
          event: (_, reason) => self.events.push(reason),
        };
        const hooks = {
          holderOf: async () => undefined,
          shared: (_, ask) => ask(),
          forgetShared() {},
          recheckAll() {},
        };
        last = { id, desired, call: { api, target, object: value, effects, previous: self.receipt, ...hooks } };
        const before = writes;
        const onReceipt = (receipt) => {
          self.receipt = receipt;
        };
        const { receipt, extras } = await converge(kind, id, desired, last.call, { onReceipt, onMissing() {} });
        Object.assign(self, { receipt, status: extras.status });
        return writes - before;
      };
      self.exists = async () => {
        const live = await kind.find(api, self.receipt.id, last.desired, target);
        return live !== undefined && !kind.isBlank?.(last.desired, live);
      };
      self.delete = () =>
        retire(kind, self.receipt, { ...last.call, object: { ...last.call.object, status: self.status } });
      return self;
    }
    const sample = (wanted) => SAMPLES.find((candidate) => candidate.name === wanted);

    test.for(SAMPLES)(
      "a $name is made once, follows its spec, is put back, and is removed",
      async ({ resource, since = 0, spec }) => {
        const id = uniqueName("thing");
        const ours = resourceOf(resource);
        if (major < since) {
          if (major === 11)
            await expect(ours.apply(spec(id, "first", folderUID))).rejects.toThrow("takes Grafana 12 or later");
          return;
        }
        expect(await ours.apply(spec(id, "first", folderUID))).toBeGreaterThan(0);
        expect(await ours.apply(spec(id, "first", folderUID))).toBe(0);
        expect(await ours.apply(spec(id, "second", folderUID), 2)).toBeGreaterThan(0);
        expect(await ours.apply(spec(id, "second", folderUID), 2)).toBe(0);

        await resourceOf(resource).apply(spec(id, "first", folderUID));
        expect(await ours.apply(spec(id, "second", folderUID), 2)).toBeGreaterThan(0);
        expect(await ours.apply(spec(id, "second", folderUID), 2)).toBe(0);

        expect(await ours.exists()).toBe(true);
        await ours.delete();
        expect(await ours.exists()).toBe(false);
        await ours.delete();
      },
    );

    test.for(SAMPLES.filter(({ name }) => !["datasource", "contact"].includes(name)))(
      "an equal $name that an unrecorded pass made is taken over without a write",
      async ({ resource, since = 0, spec }) => {
        if (major < since) return;
        const wanted = spec(uniqueName("thing"), "first", folderUID);
        await resourceOf(resource).apply(wanted);
        const heir = resourceOf(resource, undefined, [FINALIZER]);
        expect(await heir.apply(wanted)).toBe(0);
        await heir.delete();
        expect(await heir.exists()).toBe(false);
      },
    );

    const adoptable = SAMPLES.filter(({ name }) => name !== "policy");
    test.for(["first", "second"].flatMap((theirs) => adoptable.map((each) => ({ ...each, theirs }))))(
      "somebody's $name in its $theirs form outlives the resource that adopted it in the second",
      async ({ resource, since = 0, spec, theirs }) => {
        if (major < since) return;
        const id = uniqueName("thing");
        const [person, ours] = [resourceOf(resource), resourceOf(resource)];
        await person.apply(spec(id, theirs, folderUID));
        await ours.apply(spec(id, "second", folderUID));
        await ours.apply(spec(id, "second", folderUID));
        await ours.delete();
        expect([await ours.exists(), ours.events]).toEqual([true, ["LeftInPlace"]]);
        await person.delete();
      },
    );

    test.for([false, true])("a rule group whose first write failed halfway is removed (mended: %s)", async (mended) => {
      const { resource, spec } = sample("rules");
      const [ours, wanted] = [resourceOf(resource), spec(uniqueName("half"), "first", folderUID)];
      await expect(ours.apply({ ...wanted, interval: "15s" })).rejects.toThrow("PUT");
      expect(await ours.exists()).toBe(true);
      if (mended) await ours.apply({ ...wanted, interval: "20s" }, 2);
      await ours.delete();
      expect(await ours.exists()).toBe(false);
    });

    test("a dashboard never replaces another of the same title", async () => {
      const { resource } = sample("dashboard");
      const titled = (uid) => ({ uid, folderUID, json: JSON.stringify({ title: folderUID }) });
      const [person, ours] = [resourceOf(resource), resourceOf(resource)];
      await person.apply(titled(uniqueName("theirs")));
      await ours
        .apply(titled(uniqueName("ours")))
        .catch((error) => expect([major, error.message]).toEqual([11, expect.stringContaining("same name")]));
      expect(await person.exists()).toBe(true);
    });

    test("a key that is dropped from a dashboard is dropped in Grafana", async () => {
      const ours = resourceOf(sample("dashboard").resource);
      const uid = uniqueName("keys");
      await ours.apply({ uid, folderUID, json: JSON.stringify({ title: uid, refresh: "5s" }) });
      await ours.apply({ uid, folderUID, json: JSON.stringify({ title: uid }) }, 2);
      expect((await api.get(path`/api/dashboards/uid/${uid}`)).dashboard).not.toHaveProperty("refresh");
    });

    test("a dashboard moves in place, and only an empty folder of our making is tidied away", async () => {
      const ours = resourceOf(sample("dashboard").resource);
      const [uid, made, theirs] = ["moving", "made", "theirs"].map(uniqueName);
      await api.send("POST", "/api/folders", { uid: theirs, title: theirs.toUpperCase() });
      const titles = async () => (await api.get("/api/folders")).map(({ title }) => title.toLowerCase());
      const into = async (folder, generation) => {
        await ours.apply({ uid, folder, json: JSON.stringify({ title: uid }) }, generation);
        return api.get(path`/api/dashboards/uid/${uid}`);
      };
      const first = await into(made, 1);
      expect(await titles()).toContain(made);
      expect(await into(theirs, 2)).toMatchObject({
        dashboard: { id: first.dashboard.id },
        meta: { folderUid: theirs },
      });
      await ours.delete();
      expect(await titles()).not.toContain(made);
      expect(await titles()).toContain(theirs);
      await api.delete(path`/api/folders/${theirs}`);
    });

    test("a missing folder is an error, even where Grafana would not say so", async () => {
      const { resource, spec } = sample("dashboard");
      await expect(resourceOf(resource).apply(spec(uniqueName("lost"), "first", "nowhere"))).rejects.toThrow(
        "no folder with the uid nowhere",
      );
    });

    test("a public link is made, changed and withdrawn", async () => {
      const { resource, spec } = sample("dashboard");
      const [ours, uid] = [resourceOf(resource), uniqueName("shared")];
      const link = () => api.get(path`/api/dashboards/uid/${uid}/public-dashboards`);
      const base = spec(uid, "first", folderUID);
      await ours.apply({ ...base, publicSharing: {} });
      expect(await link()).toMatchObject({ isEnabled: true });
      expect(await ours.apply({ ...base, publicSharing: {} })).toBe(0);
      await ours.apply({ ...base, publicSharing: { enabled: false } });
      expect(await link()).toMatchObject({ isEnabled: false });
      await ours.apply(base);
      expect((await link())?.uid).toBeFalsy();
    });

    test("an adopted dashboard stays, but not the public link that its resource made", async () => {
      const { resource, spec } = sample("dashboard");
      const [person, ours, uid] = [resourceOf(resource), resourceOf(resource), uniqueName("lent")];
      const link = async () => (await api.get(path`/api/dashboards/uid/${uid}/public-dashboards`))?.uid;
      await person.apply(spec(uid, "first", folderUID));
      await ours.apply({ ...spec(uid, "second", folderUID), publicSharing: {} });
      expect(await link()).toBeTruthy();
      await ours.delete();
      expect([await ours.exists(), Boolean(await link())]).toEqual([true, false]);
      await person.delete();
    });

    test("an adopted service account stays, but not the tokens that its resource issued", async () => {
      const { resource, spec } = sample("account");
      const secrets = { get: async () => undefined, create: async () => {} };
      const [person, ours, name] = [resourceOf(resource), resourceOf(resource, secrets), uniqueName("lent")];
      await person.apply(spec(name, "first"));
      await ours.apply({ ...spec(name, "second"), tokens: [{ name: "ours" }] });
      const tokens = path`/api/serviceaccounts/${ours.status.account.id}/tokens`;
      await api.send("POST", tokens, { name: "theirs" });
      await ours.delete();
      expect((await api.get(tokens)).map((token) => token.name)).toEqual(["theirs"]);
      await person.delete();
    });

    test("a folder is adopted by its title, gets its permissions, and stays", async () => {
      const [ours, uid] = [resourceOf(sample("folder").resource), uniqueName("old")];
      await api.send("POST", "/api/folders", { uid, title: uid });
      await ours.apply({ title: uid, permissions: '{"items": [{"role": "Viewer", "permission": 2}]}' });
      expect(ours.receipt).toMatchObject({ id: uid, adopted: true });
      expect(await api.get(path`/api/folders/${uid}/permissions`)).toContainEqual(
        expect.objectContaining({ role: "Viewer", permission: 2 }),
      );
      await ours.apply({ title: `${uid} renamed` }, 2);
      await ours.delete();
      expect(await api.get(path`/api/folders/${uid}`)).toMatchObject({ title: `${uid} renamed` });
      await api.delete(path`/api/folders/${uid}`);
    });

    test("a folder that holds somebody's dashboard is not deleted", async () => {
      const [ours, uid] = [resourceOf(sample("folder").resource), uniqueName("full")];
      await ours.apply({ uid, title: uid });
      await api.send("POST", "/api/dashboards/db", { dashboard: { title: "By hand" }, folderUid: uid });
      await ours.delete();
      expect([await ours.exists(), ours.events]).toEqual([true, ["LeftInPlace"]]);
      await api.delete(path`/api/folders/${uid}`);
    });

    test.for(["rules", "contact"])("somebody's %s of the same name, with other parts, is left whole", async (which) => {
      const { resource, spec } = sample(which);
      const [person, name] = [resourceOf(resource), uniqueName("taken")];
      await person.apply(spec(name, "first", folderUID));
      const ours = { ...spec(uniqueName("ours"), "first", folderUID), name };
      await expect(resourceOf(resource).apply(ours)).rejects.toThrow(`does not list (${name})`);
      expect(await person.apply(spec(name, "first", folderUID))).toBe(0);
      await person.delete();
    });
  });
}

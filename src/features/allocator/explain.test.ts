import { expect, test } from "vitest";
import { allocator } from "../../../test/support/collector/fixtures.ts";
import { NO_CLUSTER, Snapshot } from "../../runtime/render/snapshot.ts";
import { explainPod } from "./explain.ts";

const object = (apiVersion, kind, labels, spec, namespace = "shop") => ({
  apiVersion,
  kind,
  metadata: { name: "web", namespace, labels },
  spec,
});
const pod = object("v1", "Pod", { app: "web" });
const service = object("v1", "Service", { tier: "front" }, { selector: { app: "web" } });
const monitor = (kind, matchLabels, more, namespace) =>
  object("monitoring.coreos.com/v1", kind, {}, { selector: { matchLabels }, ...more }, namespace);
const ofService = monitor("ServiceMonitor", { tier: "front" });

function explained(prometheusCR, monitors, collectors = ["scrapers"]) {
  const shared = { ...allocator({ prometheusCR: { enabled: true, ...prometheusCR } }), status: { collectors } };
  const view = new Snapshot([service, shared, ...monitors], NO_CLUSTER, 0).view(() => {});
  return explainPod(pod, view).map(({ flows, text }) => `${flows} ${text}`);
}

test("a Pod is scraped through its Service's monitor and through its own", () => {
  const ofPod = monitor("PodMonitor", { app: "web" }, { namespaceSelector: { any: true } }, "ops");
  expect(explained({ serviceMonitorSelector: {}, podMonitorSelector: {} }, [ofService, ofPod])).toEqual([
    expect.stringMatching(/^true ServiceMonitor shop\/web .* collectors scrapers/),
    expect.stringMatching(/^true PodMonitor ops\/web /),
  ]);
});

test("a monitor of other Pods or another namespace says nothing", () => {
  const others = [monitor("ServiceMonitor", { app: "web" }), monitor("PodMonitor", { app: "web" }, {}, "ops")];
  expect(explained({ serviceMonitorSelector: {}, podMonitorSelector: {} }, others)).toEqual([]);
});

test.each([
  [{}, undefined, "serviceMonitorSelector does not select it"],
  [{ serviceMonitorSelector: {}, denyNamespaces: ["shop"] }, undefined, "denyNamespaces has shop"],
  [
    { serviceMonitorSelector: {}, serviceMonitorNamespaceSelector: { matchLabels: { a: "b" } } },
    undefined,
    "does not select shop",
  ],
  [{ serviceMonitorSelector: {} }, [], "no collector has joined"],
])("with %j the reason is given", (prometheusCR, collectors, reason) => {
  expect(explained(prometheusCR, [ofService], collectors)).toEqual([
    expect.stringMatching(new RegExp(`^false .*${reason}`)),
  ]);
});

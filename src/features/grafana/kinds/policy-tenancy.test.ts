import { expect, test } from "vitest";
import { rendered } from "../../../../test/support/render.ts";

const object = (kind, namespace, spec) => ({
  apiVersion: "grafana.integreatly.org/v1beta1",
  kind,
  metadata: { namespace, name: "x" },
  spec,
});

test("a policy leaves out routes from a namespace that its instance does not let in", async () => {
  const { warnings } = await rendered(
    [
      object("Grafana", "platform", { contentNamespaces: ["friend"] }),
      object("GrafanaNotificationPolicy", "platform", {
        instanceSelector: {},
        allowCrossNamespaceImport: true,
        route: { receiver: "a", routeSelector: {} },
      }),
      ...["platform", "friend", "stranger"].map((namespace) =>
        object("GrafanaNotificationPolicyRoute", namespace, { receiver: "b" }),
      ),
    ],
    { controllers: "grafana" },
  );
  expect(warnings.filter((warning) => warning.includes("leaves out"))).toEqual([
    expect.stringContaining("routes of the namespace stranger"),
  ]);
});

import { expect, test } from "vitest";
import { rendered } from "../../../../test/support/render.ts";

test("a secret setting that is not text is refused by name, since Grafana's own message would be withheld", async () => {
  const datasource = { name: "d", type: "prometheus", secureJsonData: { token: "t", list: [{ name: "n" }] } };
  const object = {
    apiVersion: "grafana.integreatly.org/v1beta1",
    kind: "GrafanaDatasource",
    metadata: { name: "d" },
    spec: { instanceSelector: {}, datasource },
  };
  const { errors } = await rendered([object], { controllers: "grafana" });
  expect(errors).toEqual([expect.stringContaining("spec.datasource.secureJsonData.list is not text")]);
});

import { expect, test } from "vitest";
import { rendered } from "../../../../test/support/render.ts";

test("a secret setting that cannot be text is left out, with a warning that names it", async () => {
  const datasource = { name: "d", type: "prometheus", secureJsonData: { token: "t", list: [{ name: "n" }] } };
  const object = {
    apiVersion: "grafana.integreatly.org/v1beta1",
    kind: "GrafanaDatasource",
    metadata: { name: "d" },
    spec: { instanceSelector: {}, datasource },
  };
  const { errors, warnings } = await rendered([object], { controllers: "grafana" });
  expect(errors).toEqual([]);
  expect(warnings).toEqual([expect.stringContaining("spec.datasource.secureJsonData.list is left out")]);
});

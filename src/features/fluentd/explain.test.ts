import { expect, test } from "vitest";
import { lines } from "../../../test/support/fluentd/configs.ts";
import { explainLogs } from "./explain.ts";

const pod = {
  metadata: { namespace: "shop", name: "web.1", labels: { "app.kubernetes.io/name": "web" } },
  spec: { containers: [{ name: "app" }, { name: "proxy" }] },
};

function explain(...texts) {
  const configs = texts.map((text, i) => ({ metadata: { name: `c${i}` }, spec: { fluentconf: lines(text) } }));
  return explainLogs(pod, { list: () => configs }).map(({ flows, through, text }) => [flows, through, text]);
}

test("each container is followed through labels and copies to its outputs", () => {
  const first = "<match $labels(app_kubernetes_io/name=web, _container=proxy)> | @type null | </match>";
  const second = [
    "<match **> | @type copy | <store> | @type relabel | @label @OUT | </store> | </match>",
    "<label @OUT> | <match **> | @type loki | </match> | </label>",
  ].join(" | ");
  expect(explain(first, second)).toEqual([
    [true, "FluentdConfig shop/c1", "The logs of container app go to loki (line 9)."],
    [false, "FluentdConfig shop/c0", "The logs of container proxy are discarded (line 1)."],
  ]);
});

test("a container that no rule takes, a broken config, and no config", () => {
  expect(explain("<match $thisns.api.*> | @type loki | </match>")[0][2]).toBe(
    "The logs of container app match no rule.",
  );
  expect(explain("<match")).toEqual([[false, "FluentdConfig shop/c0", expect.stringContaining("line 1, column 1")]]);
  expect(explain()).toEqual([]);
});

import { Command } from "commander";
import { expect, test } from "vitest";
import { addFlags, UsageError } from "./flags.ts";
import { FLUENTD_FLAGS, serviceSettings } from "./fluentd-flags.ts";

function settings(args, environment = {}) {
  const command = new Command().exitOverride();
  const read = addFlags(command, FLUENTD_FLAGS);
  command.parse(args, { from: "user" });
  return serviceSettings(read(environment), environment);
}

test("the arguments are read as kube-fluentd-operator's chart writes them", () => {
  const args = [
    ...[
      "--datasource=multimap",
      "--crd-migration-mode",
      "--default-configmap=",
      "--interval=-1",
      "--log-level=warning",
    ],
    ...["--buffer-mount-folder=buffers", "--fluentd-binary", "/bin/fluentd -p /plugins", "--label-selector=a=b,c=d,"],
    ...["--meta-key=where", "--meta-values=env=prod,zone=,", "--namespaces", "a", "--namespaces", "b"],
  ];
  expect(settings(args)).toMatchObject({
    once: false,
    validator: { command: ["/bin/fluentd", "-p", "/plugins"], timeoutMs: 30_000 },
    source: {
      fluentdConfigs: true,
      namespaces: ["a", "b"],
      configMaps: { labelSelector: expect.stringMatching(/^a.*d\)?$/) },
    },
    reloader: { bufferFolder: "/var/log/buffers", meta: { key: "where", values: { env: "prod" } } },
  });
});

test("its variables are read too", () => {
  const environment = { CONFIG_RELOADER_DATASOURCE: "crd", CONFIG_RELOADER_NAMESPACES: "a\nb", K8S_NODE_NAME: "n1" };
  expect(settings([], environment).source).toMatchObject({ configMaps: undefined, namespaces: ["a", "b"], node: "n1" });
});

test.each([
  "--datasource=fs",
  "--datasource=multimap",
  "--meta-key=a",
  "--buffer-mount-folder=../a",
  "--metrics-port=70000",
])("%s is wrong usage", (arg) => expect(() => settings([arg])).toThrow(UsageError));

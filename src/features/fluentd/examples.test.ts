import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { compiled } from "../../../test/support/fluentd/configs.ts";
import { parseYaml } from "../../kube/yaml.ts";
import { Draft, documentOf } from "./compile/draft.ts";
import { printConfig } from "./syntax/print.ts";

const folder = new URL("../../../examples/fluentd/", import.meta.url);
const configs = readdirSync(folder).flatMap((name) =>
  readFileSync(new URL(name, folder), "utf8")
    .split("\n---\n")
    .map((text) => parseYaml(text)),
);
const isAdmin = ({ metadata }) => metadata.namespace === "kube-system";

test.each(configs.filter((config) => !isAdmin(config)))(
  "the example for $metadata.namespace passes the strict policy",
  (config) => {
    const { namespace } = config.metadata;
    const text = printConfig(new Draft(namespace, [documentOf(config)]).parse());
    const { unit, warnings } = compiled(text, {
      namespace,
      admin: configs.find(isAdmin).spec.fluentconf,
      trusts: () => false,
    });
    expect(unit.text).toMatch(/@type (loki|elasticsearch)/);
    expect(warnings).toEqual([]);
  },
);

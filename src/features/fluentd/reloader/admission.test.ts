import { expect, test } from "vitest";
import { lines, SETTINGS } from "../../../../test/support/fluentd/configs.ts";
import { printSections } from "../syntax/print.ts";
import { rules } from "../syntax/tree.ts";
import { Admission } from "./admission.ts";
import { Claims } from "./claims.ts";

const ADMIN = `<plugin private> | @type http | <auth> | password {{ secret "es" "password" }} | </auth> | </plugin>
  <plugin public> | @type http | </plugin>`;

/** The error of a tenant whose last rule Fluentd objects to, quoting all of it. */
async function errorOf(text, placed = true) {
  let plugins = new Map();
  const admission = new Admission("admin", SETTINGS, {
    secret: async () => ({ data: { password: Buffer.from("hunter2").toString("base64") } }),
    async validate(_, trial) {
      const rule = rules(trial).at(-1);
      return placed ? { message: printSections([rule]), at: rule.at } : { message: printSections(trial.children) };
    },
    claims: new Claims([]),
    plugins: () => plugins,
  });
  const attempt = (namespace, config) =>
    admission.attempt(namespace, {
      uid: "",
      documents: [{ kind: "FluentdConfig", name: "logs", text: lines(config) }],
      secrets: {},
    });
  ({ plugins } = (await attempt("admin", ADMIN)).version.unit.admin);
  return (await attempt("shop", text)).error;
}

test.each([
  ["<match **> | @type private | </match>", true],
  ["<match **> | @type copy | <store> | @type private | </store> | </match>", true],
  ["<match $thisns.a> | @type private | </match> | <match **> | @type null | </match>", false],
])("the administrator's Secret stays out of the status of %s", async (text, placed) => {
  const { message, place } = await errorOf(text, placed);
  expect(message).not.toContain("hunter2");
  expect(message).toContain("an administrator's plugin");
  expect(place?.line).toBe(placed ? 1 : undefined);
});

test("an objection to any other rule is passed on", async () => {
  const { message } = await errorOf(
    "<match $thisns.a> | @type private | </match> | <match **> | @type public | </match>",
  );
  expect(message).toContain("@type http");
});

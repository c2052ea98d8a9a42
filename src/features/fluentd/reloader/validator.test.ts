import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { compiled } from "../../../../test/support/fluentd/configs.ts";
import { createLogger } from "../../../runtime/log.ts";
import { Validator } from "./validator.ts";

const FLUENTD_BIN = process.env.FLUENTD_BIN;
const needsFluentd = ({ skip }) => skip(!FLUENTD_BIN, "FLUENTD_BIN is not set");
const output = (body) => `<filter **> | @type grep | </filter> | <match **> | ${body} | </match>`;

async function judge(command, configs, timeoutMs = 60_000) {
  const scratch = mkdtempSync(join(tmpdir(), "validator-"));
  onTestFinished(() => rmSync(scratch, { recursive: true }));
  const settings = { command, timeoutMs, environment: process.env };
  const { validate } = new Validator(settings, scratch, createLogger("silent"), new AbortController().signal);
  const judgements = await Promise.all(
    configs.map((text, i) => validate(`n${i}`, compiled(text, { namespace: `n${i}` }).trial)),
  );
  expect(readdirSync(scratch)).toEqual([]);
  return judgements;
}

test.each([
  ["is missing", ["/nonexistent/fluentd"]],
  ["refuses its flags", ["sh", "-c", "echo Usage: fluentd; exit 1"]],
])("a Fluentd that %s is no tenant's fault", async (_, command) => {
  expect(await judge(command, [output("@type null")])).toEqual(["unchecked"]);
});

test("a run that fails as a whole is halved until the config at fault stands alone", async () => {
  const script = 'if grep -q broken "$5"; then echo "2030-01-01 00:00:00 +0000 [error]: no: $5"; exit 1; fi';
  const configs = ["null", "null", "broken", "null"].map((type) => output(`@type ${type}`));
  const refusal = { message: "Fluentd refuses this: no: fluent.conf" };
  expect(await judge(["sh", "-c", script], configs)).toEqual(["accepted", "accepted", refusal, "accepted"]);
});

test("real Fluentd names the rule at fault in each namespace", async (context) => {
  needsFluentd(context);
  const badParse =
    "<source> | @type mounted-file | path /a | labels a=b | <parse> | @type regexp | </parse> | </source>";
  const configs = [output("@type nope"), output("@type null"), badParse, output('@type null | a "#{nope}"')];
  expect(await judge([FLUENTD_BIN], configs)).toEqual([
    { at: 33, message: expect.stringContaining("Unknown output plugin 'nope'") },
    "accepted",
    { at: 47, message: expect.stringContaining("'expression' parameter is required") },
    { message: expect.stringContaining("undefined local variable or method `nope'") },
  ]);
});

test("real Fluentd is ended if a config makes it wait", async (context) => {
  needsFluentd(context);
  const [judgement] = await judge([FLUENTD_BIN], [output('@type null | a "#{sleep}"')], 3000);
  expect(judgement).toMatchObject({ timedOut: true, message: expect.stringContaining("within 3 s") });
});

test("what Fluentd prints is no verdict", async () => {
  const script = `echo 'signalbox_origin n0:0 "no"'; echo '["n0", 0, "no"]'`;
  expect(await judge(["sh", "-c", script], [output("@type null")])).toEqual(["accepted"]);
});

test("with real Fluentd, a config's text can neither blame another in its run nor hide a fault", async (context) => {
  needsFluentd(context);
  // The plugin logs each rule as it is configured.
  const logging = (key, rules = 1) =>
    output(`@type retag | @log_level info${` | <rule> | key ${key} | pattern /a/ | tag a | </rule>`.repeat(rules)}`);
  const configs = [
    output("@type null"),
    logging(String.raw`"a\nsignalbox_origin n0:0 \"forged\"\n"`),
    output("@type http | endpoint http://a.example | http_method a\u2028b"),
    logging("a".repeat(4000), 300),
    output("@type nope"),
  ];
  const refusal = (text) => ({ at: 33, message: expect.stringContaining(text) });
  expect(await judge([FLUENTD_BIN], configs)).toEqual([
    "accepted",
    "accepted",
    refusal("valid options are"),
    refusal("duplicated rewriterules"),
    refusal("Unknown output plugin"),
  ]);
});

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { compiled } from "../../../../test/support/fluentd/configs.ts";
import { ConfigError } from "../syntax/errors.ts";
import { matchesTag } from "../syntax/match.ts";
import { printConfig } from "../syntax/print.ts";
import { rules } from "../syntax/tree.ts";
import { linkShares } from "./share.ts";

const discard = (pattern = "**") => `<match ${pattern}> | @type null | </match>`;
const output = (body) => `<match **> | ${body} | </match>`;
const textOf = (...args) => compiled(...args).unit.text;
const patternsOf = (...args) => rules(compiled(...args).trial).map(({ arg }) => arg.text);
const SHARE = "<store> | @type share | with_namespace audit | </store>";

describe("patterns", () => {
  test.each([
    ["**", "kube.shop.**"],
    ["$thisns", "kube.shop.**"],
    ["$thisns.web.* kube.shop.api.*", "kube.shop.web.* kube.shop.api.*"],
    ["$tag(alert.*)", "kube.shop._retag.alert.*"],
    ["$thisns.{a, b.{c,d}}", "kube.shop.a kube.shop.b.c kube.shop.b.d"],
    ["$labels(tier=my-web.v1, app=, _container=c,)", "kube.shop.*.c._labels._.my_web_v1"],
    ["$labels(app={a,b})", "kube.shop.*.*._labels.a kube.shop.*.*._labels.b"],
    ["$labels(_container=c)", "kube.shop.*.c._labels"],
  ])("%s becomes %s", (written, pattern) => {
    expect(patternsOf(discard(written), { allowTagExpansion: true }).at(-1)).toBe(pattern);
  });

  test.each([
    ...["kube.bank.**", "kube.shop", "kube.shop*.**", "***", "/.*/", "", "$thisns.a kube.bank.**", "$thisns-eu.**"],
    ...["$thisns*.**", "$tag(a kube.bank.**)", "$tag(a", "$tag)", "$labels(", "$labels(a=b", "$labels()", "$labels(a)"],
    ...["$labels(-a=b)", "$labels(a=b c)", "$labels(_container=)", "kube.{shop,bank}.**", "$thisns.{a", '"#{x}"'],
  ])("%j is refused", (written) => {
    expect(() => compiled(discard(written), { allowTagExpansion: true })).toThrow(ConfigError);
  });

  test("braces need the flag", () => {
    expect(() => compiled(discard("$thisns.{a,b}"))).toThrow("--allow-tag-expansion");
  });

  test("braces that explode are refused", () => {
    const pattern = `$thisns.${"{a,b}".repeat(800)}`;
    expect(() => compiled(discard(pattern), { allowTagExpansion: true })).toThrow("more than 256 patterns");
    const many = Array(100).fill(discard(`$thisns.${"{a,b}".repeat(7)}`));
    expect(() => compiled(many.join(" | "), { allowTagExpansion: true })).toThrow("more than 10000 patterns");
  });

  test("whatever is accepted takes no tag of another namespace", () => {
    const piece = fc.constantFrom(..."*.,{}() \\/", "**", "$thisns", "$tag(", "kube.shop", "kube.bank", "-eu", ".**");
    const start = fc.constantFrom("$thisns", "$thisns.", "kube.shop.", "$tag(", "");
    let accepted = 0;
    const property = fc.property(start, fc.array(piece, { maxLength: 5 }), (first, rest) => {
      let patterns: string[];
      try {
        patterns = patternsOf(discard(first + rest.join("")), { allowTagExpansion: true });
      } catch (error) {
        return error instanceof ConfigError;
      }
      accepted += 1;
      return ["kube.bank.a.b", "kube.shop-eu.a.b", "kubelet"].every((tag) => !matchesTag(patterns.join(" "), tag));
    });
    fc.assert(property, { seed: 8, numRuns: 2000 });
    expect(accepted).toBeGreaterThan(200);
  });

  test("a container's name covers its mounted files, and no longer name", () => {
    const source = "<source> | @type mounted-file | path /logs/a | labels app=web | </source>";
    const pattern = patternsOf(`${source} | ${discard("$labels(_container=c)")}`).at(-1);
    expect(matchesTag(pattern, `kube.shop.p.c-${"0a".repeat(20)}._labels`)).toBe(true);
    expect(matchesTag(pattern, "kube.shop.p.c-exporter._labels")).toBe(false);
  });

  test("after detect_exceptions, rules also take what it emits", () => {
    const [first, detector, last] = patternsOf(`<filter **> | @type detect_exceptions | </filter> | ${discard()}`);
    expect([first, last]).toEqual(["kube.shop.**", "kube.shop.** _proc.kube.shop.**"]);
    expect(detector).toMatch(/^[\da-f]{40}\._proc\.kube\.shop\.\*\*$/);
  });
});

describe("under every policy", () => {
  const mounted = (path) => `<source> | @type mounted-file | labels a=b | path ${path} | </source>`;
  test.each([
    ["a command", output("@type exec"), "cannot run commands"],
    ["a quoted type", output('@type "exec"'), "cannot run commands"],
    ["the old spelling", output("@type copy | <store> | type exec_filter | </store>"), "cannot run commands"],
    ["a secondary", output("@type http | <secondary> | @type exec | </secondary>"), "cannot run commands"],
    ["a computed type", output(`@type "#{'exec'}"`), "cannot hold embedded Ruby"],
    ["a computed key", output(`@type null | "#{'@label'}" @ROOT`), "only in values"],
    ["a path as a type", output("@type ../x"), "only letters"],
    ["a file", output("@type file"), "--allow-file"],
    ["free retagging", output("@type 'rewrite_tag_filter'"), "Use @type retag"],
    ["a tag prefix", output("@type fields_parser | add_tag_prefix kube.bank"), "may not change tags"],
    ["a source", "<source> | @type forward | </source>", "only source is mounted-file"],
    ["an inner include", output("@type null | @include /etc/passwd"), "@include is not allowed"],
    ["a system section", "<system> | </system>", "not allowed here"],
    ["a worker section", `<worker 0> | ${discard()} | </worker>`, "not allowed here"],
    ["the root label", output("@type route | <route> | @label @ROOT | </route>"), 'no label "@ROOT"'],
    ["a bridge", output("@type relabel | @label @bridge-a__bank"), "has no label"],
    ["a label in a retag rule", output("@type retag | <rule> | tag a | label @ROOT | </rule>"), "has no label"],
    ["a label twice", `<label @A> | ${discard()} | </label> | <label @A> | ${discard()} | </label>`, "defined twice"],
    ["a relabel to nowhere", output("@type relabel"), "Give it a @label"],
    ["a circle of labels", `<label @A> | ${output("@type relabel | @label @A")} | </label>`, "in a circle"],
    ["an empty label", "<label @A> | </label>", "has no <match>"],
    [
      "a share that depends on the store before it",
      output(`@type copy | ${SHARE.replace("<store>", "<store ignore_if_prev_success>")}`),
      "a share takes no",
    ],
    ["an empty copy", output("@type copy"), "Give it a <store>"],
    ["a buffer suffix", output("@type http | <buffer> | path /a | path_suffix /../x | </buffer>"), "out of its folder"],
    ["a parent folder", mounted("/logs/../../x"), "out of its volume"],
    ["a list of paths", mounted("/logs/a,/etc/shadow"), "out of its volume"],
    ["a glob for a parent", mounted("/logs/.*/x"), "out of its volume"],
    ["a mounted file without labels", "<source> | @type mounted-file | path /a | </source>", "has no labels"],
  ])("%s is refused", (_, text, message) => {
    expect(() => compiled(text)).toThrow(message);
  });

  test("labels get the names that are in use on nodes, and a plugin's own <label> is left alone", () => {
    const loki = output("@type loki | <label> | app $.app | </label>");
    const text = textOf(`${output("@type kafka2 | @label @OUT")} | <label @OUT> | ${loki} | </label>`, {
      namespace: "demo",
    });
    expect(text.match(/@-OUT-453dbe1998d6c037a172c73d686fff1553447fac/g)).toHaveLength(2);
    expect(text).toContain("<label>\n      app $.app");
  });

  test.each([
    ["/buffers/main", "1b8664a6bb5b7bca216548f15e768ca0b9a88bb4"],
    ["/buffers/main#x", "1b8664a6bb5b7bca216548f15e768ca0b9a88bb4"],
    ['"/buffers/quoted"', "16418dbce16e6212900f89733694020f609af63b"],
  ])("the buffer %s keeps its name on the node", (path, hash) => {
    const text = textOf(output(`@type s3 | <buffer> | path ${path} | </buffer>`), {
      id: "logs.prod-1",
      bufferFolder: "/b",
    });
    expect(text).toContain(`path /b/kfo-logs-prod-1-shop-${hash}.buf`);
  });

  test.each([
    "<buffer> | @type file_single | path /etc/x | </buffer>",
    '<buffer> | @type "file" | path /etc/x | </buffer>',
    "<storage> | @type local | path /etc/x | </storage>",
    "<secondary> | @type secondary_file | directory /etc/x | </secondary>",
  ])("%s writes only under the buffer folder", (inner) => {
    expect(textOf(output(`@type http | ${inner}`))).toMatch(/ \/var\/log\/kfo-default-shop-[\da-f]{40}\.\w+\n/);
  });

  test("an admin's plugin can be used twice, and by two namespaces", () => {
    const admin =
      "<plugin es> | @type http | @id es | a 1 | b 1 | <buffer> | @type file | path /b | </buffer> | </plugin>";
    const text = `<match $thisns.a.*> | @type es | b 2 | </match> | ${output("type es")}`;
    const claims = ["shop", "bank"].flatMap((namespace) => compiled(text, { admin, namespace }).unit.claims);
    expect(new Set(claims).size).toBe(8);
    expect(textOf(text, { admin })).toMatch(
      /^<match kube.shop.a.\*>\n {2}b 2\n {2}@type http\n {2}@id shop:es\n {2}a 1\n/,
    );
  });

  test("a share leads nowhere until its consumer asks, and hands over copies", () => {
    const { unit } = compiled(output(`@type copy | ${SHARE}`));
    expect(unit.text).toContain("<store>\n    @type null");
    const linked = printConfig(linkShares(unit.sharing.root, "shop", (consumer) => consumer === "audit"));
    expect(linked).toContain("@label @bridge-shop__audit");
    expect(linked).toContain("copy_mode deep");
  });

  test.each([
    "<label> | pos_file THEIRS | </label>",
    "pos_file THEIRS",
    "<source> | id bank:out | pos_file THEIRS | </source>",
    "<worker> | <source> | id bank:out | </source> | </worker>",
  ])("%s takes no name from another namespace", (inner) => {
    const { claims, text } = compiled(output("@type http | @id out | <buffer> | @type file | path /b | </buffer>"), {
      namespace: "bank",
    }).unit;
    const theirs = /path (.*)/.exec(text)[1];
    expect(claims).toEqual(["the id bank:out", `the file ${theirs}`]);
    expect(compiled(output(`@type loki | ${inner.replace("THEIRS", theirs)}`)).unit.claims).toEqual([]);
  });

  test.each([
    ["retags", output("@type retag | <rule> | tag a | </rule>"), true],
    ["shares", output(`@type copy | ${SHARE}`), true],
    ["does neither", `<filter **> | @type detect_exceptions | </filter> | ${discard()}`, false],
  ])("a label that %s is guarded against loops if it could be part of one", (_, body, guarded) => {
    for (const label of ["@A", "@$from(bank)"]) {
      expect(textOf(`<label ${label}> | ${body} | </label>`).includes("in a loop")).toBe(guarded);
    }
  });

  test("what has no effect is a warning", () => {
    const { warnings } = compiled("<filter **> | @type detect_exceptions | stream x | </filter>");
    expect(warnings.map(({ message }) => message)).toEqual(['"stream" has no effect on detect_exceptions. Remove it.']);
  });
});

describe("the strict policy", () => {
  const admin = `<plugin es> | @type http | endpoint "#{ENV['ES']}" | tenant_parameters index_name | </plugin>`;
  const strict = { admin, trusts: () => false };
  const filter = (body) => `<filter **> | ${body} | </filter>`;

  test.each([
    ["Ruby in a value", output(`@type elasticsearch | host a.example | password "#{ENV['X']}"`)],
    ["Ruby in JSON", output(`@type http | headers {"a": "#{hostname}"}`)],
    ["enable_ruby", filter("@type record_transformer | enable_ruby")],
    ["record_modifier", filter("@type record_modifier | prepare_value 1")],
    ["hostname_command", output("@type retag | hostname_command id | <rule> | tag a | </rule>")],
    ["a plugin that emits again", output("@type record_reformer | tag kube.bank.a.b")],
    ["an option that names a file", output("@type http | tls_ca_cert_path /etc/x")],
    ["a mounted file", "<source> | @type mounted-file | path /logs/a | labels a=b | </source>"],
    ["another destination for an admin's plugin", output("@type es | endpoint https://example.com")],
    ["loopback", output("@type http | endpoint http://127.0.0.1:1/")],
    ["loopback in disguise", output("@type forward | <server> | host 0x7f.1 | </server>")],
    ["link-local in a list", output("@type kafka2 | brokers example.com:1, 169.254.0.9:1")],
    ["a host that is left to default to loopback", output("@type elasticsearch | port 1")],
    ["brokers that are left to default to loopback", output("@type kafka2 | default_topic a")],
    ["a host from the record", output("@type http | endpoint http://${host}/")],
    ["a buffer that blocks", output("@type http | <buffer> | overflow_action block | </buffer>")],
    ["a secondary", output("@type http | <secondary> | @type secondary_file | </secondary>")],
  ])("refuses %s, which compatible allows", (_, text) => {
    expect(() => compiled(text, { admin })).not.toThrow();
    expect(() => compiled(text, strict)).toThrow("the strict tenant policy does not allow");
  });

  test("allows an everyday config, and the admin's own Ruby", () => {
    const text = [
      "<filter $labels(app=web)> | @type parser | key_name log | <parse> | @type json | </parse> | </filter>",
      filter("@type record_transformer | <record> | host ${hostname} | </record>"),
      "<match $thisns.a.*> | @type es | index_name a | </match>",
      output(
        `@type copy | ${SHARE} | <store> | @type http | endpoint https://u:p@logs.example.com:8443/a?b=c | </store>`,
      ),
    ].join(" | ");
    expect(textOf(text, strict)).toContain(`endpoint "#{ENV['ES']}"`);
    expect(textOf(text, strict)).not.toContain("tenant_parameters");
  });
});

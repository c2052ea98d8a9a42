import { expect, test } from "vitest";
import { lines, meaning } from "../../../../test/support/fluentd/configs.ts";
import { Draft, formatComplaint } from "./draft.ts";

const custom = (text, name = "logs") => ({ kind: "FluentdConfig", name, text: lines(text) });
const configMap = (text, name) => ({ kind: "ConfigMap", name, text: lines(text) });
const encoded = (text) => Buffer.from(text).toString("base64");

function read(documents, secret = "hunter2\n") {
  const draft = new Draft("shop", documents);
  const secrets = { "es/password": encoded(secret) };
  try {
    const root = draft.parse();
    draft.fill(root, secrets);
    return meaning(root);
  } catch (error) {
    return formatComplaint(draft.complaint(error, secrets));
  }
}

test.each([
  ["k logs-{{ .Values.Namespace }}", "logs-shop"],
  ["k a {{- /* note */ -}} b", "ab"],
  ['k {{ secret "es" "password" }}', "hunter2"],
  ['{{- $s := k8sLookup "Secret.v1" "shop" "es" -}} | k {{ $s.data.password }}', encoded("hunter2\n")],
  ['k {{ (k8sLookup "Secret.v1" .Values.Namespace "es").data.password|b64dec|quote }}', "hunter2"],
  ['{{ $s := k8sLookup "Secret.v1" "shop" "es" }} | k a={{ b64dec (index $s.data "password") }}', "a=hunter2"],
])("%s gives %j", (text, value) => {
  expect(read([custom(text)])[2]).toEqual([["k", value]]);
});

test.each([
  '{{ k8sLookup "Secret.v1" "bank" "es" }}',
  '{{ (k8sLookup "Secret.v1" "bank" "es").data.password }}',
  '{{ (k8sLookup "ConfigMap.v1" "shop" "es").data.password }}',
  '{{ secret "../bank/secrets/es" "password" }}',
  "{{ .Env.HOME }}",
  '{{ env "HOME" }}',
  "{{ range until 1000000000 }}",
  `{{ ${"(".repeat(100_000)} }}`,
  "{{ .Values.Namespace",
])("template %# is refused", (template) => {
  expect(read([custom(`a 1 | k ${template}`)])).toMatch(
    /^FluentdConfig logs, line 2, column 3: the template .* is not supported/s,
  );
});

test("a Secret's value stays one value, whatever it holds", () => {
  const value = 'a"\n</match>\n<match **> #{x} \\';
  const use = '{{ secret "es" "password" }}';
  const [, , parameters, children] = read([custom(`k ${use} | j {"a": "${use}"}`)], value);
  expect([parameters, children]).toEqual([
    [
      ["k", value],
      ["j", JSON.stringify({ a: value })],
    ],
    [],
  ]);
  expect(read([custom(`<match ${use}> | </match>`)])).toContain("a Secret cannot be used here");
});

test("a complaint never quotes a Secret", () => {
  const draft = new Draft("shop", [custom('k {{ secret "es" "password" }}')]);
  draft.parse();
  const complaint = draft.complaint(
    { message: 'bad "hunter2\\nsecond" or "hunter..."' },
    { "es/password": encoded("hunter2\nsecond") },
  );
  expect(complaint.message).not.toMatch(/hunter|second/);
});

test("an error is placed in its own object, as that was written", () => {
  const second = custom("{{- /* a | b */ -}} |  |   k {{ .Values.Namespace }} |   </nope>", "second");
  expect(read([custom("a 1"), second])).toMatch(/^FluentdConfig second, line 5, column 3: /);
});

test("a section that is in a ConfigMap and in a FluentdConfig counts once, in its old place", () => {
  const [a, b] = ['<a> | k {{ secret "es" "password" }} | </a>', "<b> | </b>"];
  const sections = read([configMap(a, "a"), configMap(b, "b"), custom(`# moved | ${a} | <c> | </c>`)])[3];
  expect(sections.map(([name]) => name)).toEqual(["a", "b", "c"]);
});

test("an oversized config is refused before it is read", () => {
  expect(read([custom("#".repeat(600_000)), custom("#".repeat(600_000))])).toContain("longer than 1048576 characters");
});

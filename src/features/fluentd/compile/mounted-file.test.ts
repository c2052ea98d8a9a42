import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { compiled } from "../../../../test/support/fluentd/configs.ts";
import { textOf } from "../syntax/tree.ts";
import { mountedSections, writersOf } from "./mounted-file.ts";

const source = (path, labels = "app=web") =>
  `<source> | @type mounted-file | path ${path} | labels ${labels} | add_labels app=no, kind=file | </source>`;

function pod(name, { image = "web:1", subPath = "sub" } = {}) {
  const volumeMounts = [
    { name: "outer", mountPath: "/var" },
    { name: "logs", mountPath: "/var/log/", subPath },
    { name: "host", mountPath: "/host" },
  ];
  const volumes = [
    { name: "outer", emptyDir: {} },
    { name: "logs", emptyDir: {} },
    { name: "host", hostPath: { path: "/" } },
  ];
  return {
    metadata: { name, uid: `uid-${name}`, labels: { app: "web" } },
    spec: { volumes, containers: [{ name: "c", image, volumeMounts }] },
  };
}

function sections(text, ...pods) {
  const settings = { id: "logs.prod", kubeletRoot: "/var/lib/kubelet/", logRoot: "/var/log" };
  return mountedSections(
    { name: "shop", labels: {} },
    compiled(text).unit.mountedFiles,
    pods.flatMap(writersOf),
    settings,
  );
}

const paths = (...args) => sections(...args).flatMap((one) => textOf(one, "path")?.split("empty-dir/")[1] ?? []);

test("a file is tailed under the names that are in use on nodes", () => {
  const [tail, filter] = sections(source("/var/log/app.log"), pod("a"));
  const path = "/var/lib/kubelet/pods/uid-a/volumes/kubernetes.io~empty-dir/logs/sub/app.log";
  const hash = createHash("sha256").update(`logs.prod:uid-a-c-${path}`).digest("hex").slice(0, 40);
  expect(["path", "pos_file", "tag"].map((key) => textOf(tail, key))).toEqual([
    path,
    `/var/log/kfotail-${hash}.pos`,
    `kube.shop.a.c-${hash}`,
  ]);
  expect(textOf(filter.children[0], "kubernetes")).toContain('"labels" => {"app" => "web", "kind" => "file"}');
});

test.each([
  ["a mount is a prefix only by whole folders", source("/var/logs/a"), ["outer/logs/a"]],
  ["only emptyDir volumes count", source("/host/etc/shadow"), []],
  ["the labels must match", source("/var/a", "app=api"), []],
  ["so must the container", source("/var/a", "app=web, _container=d"), []],
  ["a file that is asked for twice is read once", `${source("/var/a")} | ${source("/var/a")}`, ["outer/a"]],
])("%s", (_, text, expected) => {
  expect(paths(text, pod("a"))).toEqual(expected);
});

test("the order of Pods does not matter", () => {
  expect(sections(source("/var/a"), pod("b"), pod("a"))).toEqual(sections(source("/var/a"), pod("a"), pod("b")));
});

test("a Pod's fields stay data", () => {
  expect(paths(source("/var/log/a"), pod("a", { subPath: "x,/etc" }))).toEqual([]);
  const [, filter] = sections(source("/var/a"), pod("a", { image: '"#{x}${' }));
  expect(textOf(filter.children[0], "kubernetes")).toContain(String.raw`"\u{22}\u{23}\u{7b}x\u{7d}\u{24}\u{7b}"`);
});

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type Server } from "node:http";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, expect, test } from "vitest";
import { sha256 } from "../../kube/json.ts";
import { execute } from "../execute.ts";
import { programPath } from "./index.ts";
import { checksumOf } from "./release.ts";
import { ARCH, OS } from "./source.ts";

const KUBECTL = `/dl.k8s.io/release/v1.34.3/bin/${OS}/${ARCH}/kubectl`;
const COLLECTOR = "/github.com/open-telemetry/opentelemetry-collector-releases/releases/download/v0.165.0";

let scratch: string;
let server: Server;
let served: Record<string, string | Buffer>;
let asked: string[];
let environment: NodeJS.ProcessEnv;

beforeEach(async () => {
  scratch = mkdtempSync(join(tmpdir(), "programs-"));
  [served, asked] = [{}, []];
  server = createServer(({ url }, response) => {
    asked.push(url);
    response.writeHead(url in served ? 200 : 404).end(served[url]);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  environment = {
    PATH: join(scratch, "bin"),
    SIGNALBOX_CACHE: join(scratch, "cache"),
    SIGNALBOX_DOWNLOAD_MIRROR: `http://127.0.0.1:${server.address().port}/`,
  };
});

afterEach(() => {
  server.close().closeAllConnections();
  rmSync(scratch, { recursive: true });
});

const script = (says) => `#!/bin/sh\necho ${says}\n`;

function install(path) {
  mkdirSync(dirname(join(scratch, path)), { recursive: true });
  writeFileSync(join(scratch, path), script(path), { mode: 0o755 });
  return join(scratch, path);
}

function publish(path, content, sum = sha256(content)) {
  Object.assign(served, { [path]: content, [`${path}.sha256`]: sum });
}

test("KUBEBUILDER_ASSETS comes before PATH, and PATH before any download", async () => {
  const [onPath, asset] = [install("bin/etcd"), install("assets/etcd")];
  expect(await programPath("etcd", { environment })).toBe(onPath);
  environment.KUBEBUILDER_ASSETS = dirname(asset);
  expect(await programPath("etcd", { environment })).toBe(asset);
  expect(asked).toEqual([]);
});

test("without conda a release is downloaded, once, however many ask for it", async () => {
  publish(KUBECTL, script("released"));
  const paths = await Promise.all([1, 2, 3].map(() => programPath("kubectl", { environment })));
  expect(new Set([...paths, await programPath("kubectl", { environment })]).size).toBe(1);
  expect(await execute([paths[0]])).toBe("released\n");
  expect(asked).toEqual([`${KUBECTL}.sha256`, KUBECTL]);
});

test("a version that is asked for wins over what is installed", async () => {
  install("bin/kubectl");
  publish(KUBECTL.replace("1.34.3", "1.33.4"), script("older"));
  expect(await execute([await programPath("kubectl", { environment, kubernetesVersion: "1.33.4" })])).toBe("older\n");
});

test("a download that fails its checksum is not kept", async () => {
  publish(KUBECTL, script("damaged"), sha256(script("released")));
  await expect(programPath("kubectl", { environment })).rejects.toThrow(/kubectl has the SHA-256 \w+, but \w+ was/);
  expect(readdirSync(environment.SIGNALBOX_CACHE)).toEqual([]);
});

test("the collector is unpacked from its release", async () => {
  const asset = `otelcol-contrib_0.165.0_${OS}_${ARCH}.tar.gz`;
  install("release/otelcol-contrib");
  execFileSync("tar", ["-czf", asset, "-C", "release", "otelcol-contrib"], { cwd: scratch });
  const archive = readFileSync(join(scratch, asset));
  served[`${COLLECTOR}/${asset}`] = archive;
  const sums = `${sha256("other")}  ${asset}.sbom.json\n${sha256(archive)}  ${asset}\n`;
  served[`${COLLECTOR}/opentelemetry-collector-releases_otelcol-contrib_checksums.txt`] = sums;
  expect(await execute([await programPath("otelcol", { environment })])).toBe("release/otelcol-contrib\n");
});

test("when no source works, the error names the program, each failure and the remedy", async () => {
  await expect(programPath("otelcol", { environment })).rejects.toThrow(
    /^otelcol is not installed.*install Go.*\n.*its release.* answered 404\n.*builder: go is not on PATH$/,
  );
});

test("SIGNALBOX_COLLECTOR_SOURCE=build goes straight to the builder", async () => {
  install("bin/otelcol-contrib");
  const from = (source) =>
    programPath("otelcol", { environment: { ...environment, SIGNALBOX_COLLECTOR_SOURCE: source } });
  await expect(from("build")).rejects.toThrow("go is not on PATH");
  await expect(from("biuld")).rejects.toThrow("must be auto or build");
  expect(asked).toEqual([]);
});

test("checksums are read in the forms that projects publish", () => {
  const [a, b] = [sha256("a"), sha256("b")];
  expect(checksumOf("x", `${a}\n`)).toBe(a);
  expect(checksumOf("x", `${a}  y\r\n${b.toUpperCase()} *dist/x\r\n`)).toBe(b);
  expect(checksumOf("x", `-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n${b}  x\n`)).toBe(b);
  expect(checksumOf("x", `${a}  y\n`)).toBeUndefined();
  expect(checksumOf("x", "<html>Not found</html>")).toBeUndefined();
});

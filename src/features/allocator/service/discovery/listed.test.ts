import { createSocket } from "node:dgram";
import { Resolver } from "node:dns/promises";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { targetsPath } from "../../../../../test/support/allocator/api.ts";
import { COLLECTOR_NAMESPACE, MemoryCluster, serveInMemory } from "../../../../../test/support/allocator/in-memory.ts";
import { collectorPod } from "../../../../../test/support/allocator/objects.ts";
import { replaceFile } from "../../../../../test/support/allocator/process.ts";
import { eventually } from "../../../../../test/support/wait.ts";

async function serveJob(blocks, names) {
  const cluster = new MemoryCluster([collectorPod(COLLECTOR_NAMESPACE, "only", "node")]);
  const { api, stop } = await serveInMemory(
    cluster,
    { config: { scrape_configs: [{ job_name: "job", ...blocks }] } },
    names,
  );
  onTestFinished(stop);
  return api;
}

const untilAddresses = (api, expected) => eventually(async () => expect(await api.addresses("job")).toEqual(expected));
const untilProblem = (api, text) => eventually(async () => expect((await api.problems()).join()).toContain(text));

test("files are followed, and a spoilt one keeps its targets", async () => {
  const directory = await mkdtemp(join(tmpdir(), "targets-"));
  onTestFinished(() => rm(directory, { recursive: true }));
  const [json, yaml] = [join(directory, "a.json"), join(directory, "b.yml")];
  await replaceFile(json, '[{"targets": ["a:1"], "labels": {"team": "red", "port": 1}}]');
  const api = await serveJob({
    file_sd_configs: [{ files: [join(directory, "*.json"), yaml], refresh_interval: "1s" }],
  });
  await untilAddresses(api, ["a:1"]);
  expect((await api.targets("job"))[0].labels).toEqual({
    __address__: "a:1",
    __meta_filepath: json,
    team: "red",
    port: "1",
  });
  await untilProblem(api, `No file matches ${yaml}`);

  await replaceFile(yaml, "- targets: [b:1]");
  await untilAddresses(api, ["a:1", "b:1"]);
  await replaceFile(json, '[{"targets": "a:2"}]');
  await untilProblem(api, "a.json cannot be read: group 0 has targets that are not a list");
  expect(await api.addresses("job")).toEqual(["a:1", "b:1"]);
  await rm(json);
  await untilAddresses(api, ["b:1"]);
});

test("HTTP discovery answers 503 until its server has, and then keeps the last list", async () => {
  let answer = "";
  const authorizations = new Set();
  const server = createServer(({ url, headers }, response) => {
    authorizations.add(headers.authorization);
    if (url === "/old") response.writeHead(302, { location: "/new" }).end();
    else if (answer) response.writeHead(200, { "content-type": "application/json" }).end(answer);
    else response.writeHead(500).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}/old`;
  const api = await serveJob({
    http_sd_configs: [{ url, refresh_interval: "20ms", authorization: { credentials: "token" } }],
  });
  await eventually(async () => {
    expect(await api.get(targetsPath("job", "only"))).toEqual({
      status: 503,
      text: expect.stringContaining("it answered 500"),
    });
  });

  answer = '[{"targets": ["a:1"]}]';
  await untilAddresses(api, ["a:1"]);
  expect((await api.targets("job"))[0].labels.__meta_url).toBe(url);
  answer = "<html>";
  await untilProblem(api, "it is not valid JSON");
  expect(await api.addresses("job")).toEqual(["a:1"]);
  expect([...authorizations]).toEqual(["Bearer token"]);
});

const dnsName = (name) =>
  Buffer.concat([...name.split("."), ""].map((part) => Buffer.from([part.length, ...Buffer.from(part)])));

/** A name server with one record for each name, given as its data on the wire. */
async function nameServer(records) {
  const socket = createSocket("udp4", (query, { port, address }) => {
    const end = query.indexOf(0, 12) + 1;
    const [, data] = Object.entries(records).find(([name]) => dnsName(name).equals(query.subarray(12, end))) ?? [];
    const header = [query[0], query[1], 0x81, data ? 0x80 : 0x83, 0, 1, 0, data ? 1 : 0, 0, 0, 0, 0];
    const record = data ? [0xc0, 12, ...query.subarray(end, end + 4), 0, 0, 0, 0, 0, data.length, ...data] : [];
    socket.send(Buffer.from([...header, ...query.subarray(12, end + 4), ...record]), port, address);
  }).bind(0, "127.0.0.1");
  await once(socket, "listening");
  onTestFinished(() => socket.close());
  const resolver = new Resolver();
  resolver.setServers([`127.0.0.1:${socket.address().port}`]);
  return resolver;
}

test("DNS discovery tries the search domains, and labels each type of record", async () => {
  const resolver = await nameServer({
    "web.svc.test": [192, 0, 2, 7],
    "six.test": [0x20, 1, 0x0d, 0xb8, ...Array(11).fill(0), 1],
    "_metrics._tcp.test": [0, 0, 0, 0, 0, 90, ...dnsName("srv.test")],
    "mail.test": [0, 1, ...dnsName("mx.test")],
    "zone.test": [...dnsName("ns.test")],
  });
  const dns_sd_configs = [
    { names: ["web", "absent"], type: "A", port: 80 },
    { names: ["six.test"], type: "AAAA", port: 80 },
    { names: ["_metrics._tcp.test"] },
    { names: ["mail.test"], type: "MX", port: 25 },
    { names: ["zone.test"], type: "NS", port: 53 },
  ];
  const api = await serveJob(
    { dns_sd_configs },
    { resolver, resolvConf: "search shop.svc.test svc.test\noptions ndots:5\n" },
  );
  await untilAddresses(api, ["192.0.2.7:80", "[2001:db8::1]:80", "mx.test:25", "ns.test:53", "srv.test:90"]);
  expect((await api.targets("job")).map(({ labels }) => labels)).toContainEqual({
    __address__: "srv.test:90",
    __meta_dns_name: "_metrics._tcp.test",
    __meta_dns_srv_record_target: "srv.test.",
    __meta_dns_srv_record_port: "90",
  });
  expect(await api.problems()).toEqual(["job job: absent has no A record."]);
});

test("a mechanism that the service lacks is named, and never reads as an empty list", async () => {
  const api = await serveJob({ consul_sd_configs: [{}] });
  await untilProblem(api, "consul_sd_configs is not supported");
  expect((await api.get(targetsPath("job", "only"))).status).toBe(503);
  expect((await api.get("/readyz")).status).toBe(200);
});

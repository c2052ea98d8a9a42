import { setMaxListeners } from "node:events";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { gzipSync } from "node:zlib";
import { afterAll, expect, test } from "vitest";
import { createAuthority, issueLeaf } from "../../../pki/certificates.ts";
import { addressSet } from "../../../runtime/addresses.ts";
import { serve } from "../../../runtime/http.ts";
import { MODEL_LIMIT_BYTES } from "../api/model.ts";
import { Downloads } from "./downloads.ts";
import { Connections, guardedLookup } from "./http.ts";

const stop = new AbortController();
setMaxListeners(0, stop.signal);
afterAll(() => stop.abort());

/** A loopback server of our own, and the requests that it got. */
async function site(handle, host = "127.0.0.1", create = createServer) {
  const requests = [];
  const server = create((request, response) => {
    requests.push({ url: request.url, ...request.headers });
    handle(response, request);
  });
  const port = await serve(server, { host, port: 0 }, stop.signal);
  return { requests, port, url: `http://${host}:${port}/` };
}

const open = { allowedAddresses: addressSet(["127.0.0.1"]), proxyFor: () => undefined };
const get = async (url, downloads = new Downloads(open), more = {}) =>
  (await downloads.get({ url, maxAgeMs: 1000, ...more }, (work) => work())).text();
const redirect = (location) => (response) => response.writeHead(302, { location }).end();

test("loopback is refused by address and by name, unless it is allowed", async () => {
  const { url, port, requests } = await site((response) => response.end("model"));
  const closed = new Downloads({ ...open, allowedAddresses: undefined });
  for (const host of ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"]) {
    await expect(get(`http://${host}:${port}/`, closed)).rejects.toThrow("is a loopback address");
  }
  expect(requests).toEqual([]);
  expect(await get(url)).toBe("model");
});

test("a name is refused if any of its addresses is link-local", async () => {
  const answers =
    (...addresses) =>
    (_, __, done) =>
      done(
        null,
        addresses.map((address) => ({ address })),
      );
  const errorFor = (resolve) => new Promise((done) => guardedLookup(undefined, resolve)("name", { all: true }, done));
  expect((await errorFor(answers("192.0.2.1", "169.254.0.7"))).message).toContain("is a link-local address");
  expect(await errorFor(answers("192.0.2.1"))).toBeNull();
});

test("every redirect is checked again, and credentials stay with their origin", async () => {
  const barred = await site((response) => response.end(), "127.0.0.2");
  await expect(get((await site(redirect(barred.url))).url)).rejects.toThrow("127.0.0.2 is a loopback address");
  expect(barred.requests).toEqual([]);

  const end = await site((response) => response.end("moved"));
  const start = await site(redirect(end.url));
  expect(await get(start.url, undefined, { authorization: "Basic abc" })).toBe("moved");
  expect([start, end].map(({ requests }) => requests[0].authorization)).toEqual(["Basic abc", undefined]);
  await expect(get((await site(redirect("/"))).url)).rejects.toThrow("more than 5 times");
});

test("size is limited before and after unpacking", async () => {
  const large = Buffer.alloc(MODEL_LIMIT_BYTES + 1);
  await expect(get((await site((response) => response.end(large))).url)).rejects.toThrow("is larger than");
  const bomb = await site((response) => response.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(large)));
  await expect(get(bomb.url)).rejects.toThrow("unpacks to more than");
});

test("an answer that never ends meets the deadline", async () => {
  const { url } = await site((response) => response.write("begun"));
  const exchange = { method: "GET", origin: new URL(url), path: "/", headers: {}, timeoutMs: 50, limitBytes: 100 };
  await expect(new Connections({}).send(exchange)).rejects.toThrow("no answer came within");
});

test("a request that met its deadline on a reused connection is not sent again", async () => {
  const { url } = await site((response, request) => request.url === "/hang" || response.end());
  const connections = new Connections({});
  const exchange = { method: "GET", origin: new URL(url), path: "/", headers: {}, timeoutMs: 30_000, limitBytes: 100 };
  await connections.send(exchange);
  let attempts = 0;
  await expect(connections.send({ ...exchange, path: "/hang", timeoutMs: 50 }, () => attempts++)).rejects.toThrow(
    "no answer",
  );
  await connections.send(exchange);
  expect(attempts).toBe(1);
});

test("a certificate is checked, unless its authority is given", async () => {
  const request = { commonName: "test", hosts: ["127.0.0.1"], usages: ["server"], lifetimeMs: 3_600_000 };
  const authority = await createAuthority({ ...request, commonName: "authority" });
  const { certificate: cert, key } = await issueLeaf(authority, request);
  const [tls, ca] = [{ cert, key }, authority.certificate];
  const { port } = await site(
    (response) => response.end("model"),
    "127.0.0.1",
    (handle) => createSecureServer(tls, handle),
  );
  const origin = new URL(`https://127.0.0.1:${port}/`);
  await expect(get(origin.href)).rejects.toThrow(/certificate/);
  const exchange = { method: "GET", origin, path: "/", headers: {}, timeoutMs: 30_000, limitBytes: 100 };
  expect((await new Connections({ tls: { ca } }).send(exchange)).code).toBe(200);
});

test("a copy is used until it expires, then asked about, and kept through an outage", async () => {
  let [now, code] = [0, 200];
  const { url, requests } = await site((response) => response.writeHead(code, { etag: '"1"' }).end("model"));
  const downloads = new Downloads(open, () => now);
  expect(await Promise.all([get(url, downloads), get(url, downloads)])).toEqual(["model", "model"]);
  await get(url, downloads);
  [now, code] = [1000, 304];
  expect(await get(url, downloads)).toBe("model");
  expect(requests.map((request) => request["if-none-match"])).toEqual([undefined, '"1"']);
  [now, code] = [2000, 503];
  expect(await downloads.get({ url, maxAgeMs: 1000 }, (work) => work())).toMatchObject({
    staleBecause: "the server answered 503",
  });
});

test("a proxy is used, and does not lift the guard", async () => {
  const proxy = await site((response) => response.end("relayed"));
  const { url } = await site((response) => response.end("direct"));
  expect(await get(url, new Downloads({ ...open, proxyFor: () => proxy.url }))).toBe("relayed");
  const guarded = new Downloads({ proxyFor: () => proxy.url });
  await expect(get(url.replace("127.0.0.1", "localhost"), guarded)).rejects.toThrow("is a loopback address");
  expect(proxy.requests.map((request) => request.url)).toEqual([url]);
});

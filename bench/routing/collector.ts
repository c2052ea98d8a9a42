// What routing costs the real collector. Data arrives stamped, as it does at a gateway.
import { once } from "node:events";
import { Agent, createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import type { Signal } from "../../src/features/routing/api/names.ts";
import { assemble } from "../../src/features/routing/config/compile.ts";
import type { Destination } from "../../src/features/routing/destination.ts";
import { inParallel, range } from "../../test/support/objects.ts";
import { deliveryConfig, type LocalCollector, stamp, startCollector } from "../../test/support/routing/collector.ts";
import { gateway, output, resolveAll, route } from "../../test/support/routing/objects.ts";
import { eventually } from "../../test/support/wait.ts";
import { cpuSeconds, residentMegabytes, untilQuiet } from "../harness/process.ts";
import { SPANS_PER_REQUEST, spanRequest } from "./spans.ts";

/** `tree` is what Signalbox generates. `flat` hangs each route's own pipeline straight off the receiver, as Kyma does. */
export type Shape = "nothing" | "tree" | "flat";

const teamName = (i: number): string => `team-${String(i).padStart(4, "0")}`;

function configOf(shape: Shape, routes: number, signals: readonly Signal[], sink: string): string[] {
  const settings = gateway({ routes: { allowedEndpoints: ["127.0.0.1"] } });
  const teams = range(shape === "nothing" ? 1 : routes).map(teamName);
  const objects = [
    settings,
    ...teams.map((team) =>
      route(team, "all", { signals, outputs: [output(`${sink}/${shape === "nothing" ? "all" : team}`)] }),
    ),
  ];
  if (shape === "tree") return deliveryConfig(objects);
  const { fleet, destinations } = resolveAll(objects);
  const flattened = destinations.map(({ namespace, ...destination }): Destination => {
    const gate = {
      id: `filter/${namespace}`,
      config: { trace_conditions: [`resource.attributes["k8s.namespace.name"] != "${namespace}"`] },
    };
    return {
      ...destination,
      branches: destination.branches.map((branch) => ({ ...branch, processors: shape === "flat" ? [gate] : [] })),
    };
  });
  const sources = signals.map((signal) => ({ signal, receiver: { id: "otlp", config: {} }, processors: [] }));
  return assemble("agent", sources, flattened, fleet).toParts();
}

/** Counts spans by the team that their names hold, and any that came to another team's path. */
async function startSink(): Promise<{ url: string; counts: { spans: number; strays: number }; close(): void }> {
  const counts = { spans: 0, strays: 0 };
  const server = createServer(async (incoming, response) => {
    const owner = incoming.url?.split("/")[1];
    for (const [, team] of gunzipSync(await buffer(incoming))
      .toString("latin1")
      .matchAll(/span of (team-\d{4})/g)) {
      counts[owner === "all" || owner === team ? "spans" : "strays"] += 1;
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    counts,
    close: () => void server.close(),
  };
}

function post({ endpoint }: LocalCollector, agent: Agent, body: Buffer): Promise<void> {
  return new Promise((resolve, reject) => {
    request(
      `${endpoint}/v1/traces`,
      { method: "POST", agent, headers: { "content-type": "application/x-protobuf" } },
      (response) => {
        response
          .resume()
          .on("end", () =>
            response.statusCode === 200
              ? resolve()
              : reject(new Error(`The collector answered ${response.statusCode}.`)),
          );
      },
    )
      .on("error", reject)
      .end(body);
  });
}

/** Milliseconds of CPU for each 1,000 spans, after a warm-up. Teams take turns. @throws unless every span arrives where it should. */
export async function cpuPerThousandSpans(shape: Shape, routes: number, requests: number): Promise<number> {
  const sink = await startSink();
  const collector = await startCollector(configOf(shape, routes, ["traces"], sink.url));
  const agent = new Agent({ keepAlive: true });
  const bodies = range(routes).map((i) => spanRequest(stamp(teamName(i)), `span of ${teamName(i)}`));
  const load = async (count: number): Promise<void> => {
    const expected = sink.counts.spans + count * SPANS_PER_REQUEST;
    await inParallel(
      range(count),
      (i) => post(collector, agent, bodies[Math.floor((i * routes) / Math.min(count, routes)) % routes] as Buffer),
      2,
    );
    await eventually(() => {
      if (sink.counts.spans !== expected || sink.counts.strays > 0)
        throw new Error(`Expected ${expected} spans: ${JSON.stringify(sink.counts)}`);
    });
  };
  try {
    await load(Math.ceil(requests / 2));
    const before = cpuSeconds(collector.pid);
    await load(requests);
    return ((cpuSeconds(collector.pid) - before) * 1e6) / (requests * SPANS_PER_REQUEST);
  } finally {
    agent.destroy();
    await collector.kill();
    sink.close();
  }
}

/** With routes of all three signals, and no data. */
export async function startingCost(
  shape: Shape,
  routes: number,
): Promise<{ cpuSeconds: number; idleMegabytes: number }> {
  const collector = await startCollector(configOf(shape, routes, ["traces", "metrics", "logs"], "http://127.0.0.1:9"));
  try {
    const toStart = cpuSeconds(collector.pid);
    await untilQuiet(collector.pid);
    return { cpuSeconds: toStart, idleMegabytes: residentMegabytes(collector.pid) };
  } finally {
    await collector.kill();
  }
}

import type { RequestListener, ServerResponse } from "node:http";
import { messageOf } from "../../../../kube/errors.ts";
import { respond } from "../../../../runtime/http.ts";
import type { Logger } from "../../../../runtime/log.ts";
import type { Seat } from "../allocation/seat.ts";
import type { Allocator } from "../allocator.ts";
import { explain, status } from "./explain.ts";

const JSON_TYPE = "application/json";
const TARGETS_ROUTE = "/jobs/:job_id/targets";
const TARGETS_PATH = /^\/jobs\/([^/]+)\/targets$/;

interface Call {
  readonly allocator: Allocator;
  readonly response: ServerResponse;
  readonly query: URLSearchParams;
  /** The job in the path, still escaped. */
  readonly job: string;
  /** The client has shown a certificate. */
  readonly trusted: boolean;
}

interface Route {
  /** It answers before the allocator has synced. */
  readonly early?: boolean;
  answer(call: Call): void | Promise<void>;
}

/** As Go escapes a query, which is how collectors put a job's name into a path. */
function escapeName(name: string): string {
  return new URLSearchParams({ "": name }).toString().slice(1).replaceAll("*", "%2A").replaceAll("%7E", "~");
}

function unescapeName(escaped: string): string | undefined {
  try {
    return decodeURIComponent(escaped.replaceAll("+", " "));
  } catch {
    return undefined;
  }
}

const targetsPath = (job: string): string => `/jobs/${escapeName(job)}/targets`;

function respondJson(response: ServerResponse, value: unknown): void {
  respond(response, 200, JSON.stringify(value), JSON_TYPE);
}

/** Collectors parse `/scrape_configs` as YAML whatever the status, so this body must never read as a map of no jobs. */
function respondUnavailable(response: ServerResponse, reason: string): void {
  response.setHeader("retry-after", "1");
  respond(response, 503, `Not ready. ${reason}\n`);
}

/** Sends the collectors' own encoded answers, with no copy of them. */
function respondWithAllShares(response: ServerResponse, seats: readonly Seat[], job: string): void {
  const members = seats.flatMap((seat, i) => {
    const link = JSON.stringify(`${targetsPath(job)}?collector_id=${escapeName(seat.name)}`);
    return [`${i > 0 ? "," : ""}${JSON.stringify(seat.name)}:{"_link":${link},"targets":`, seat.body(job), "}"];
  });
  const parts = ["{", ...members, "}"];
  const length = parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0);
  response.writeHead(200, { "content-type": JSON_TYPE, "content-length": length });
  for (const part of parts) response.write(part);
  response.end();
}

function answerTargets({ allocator: { jobs, allocation }, response, query, job: escaped }: Call): void {
  const job = unescapeName(escaped);
  const unavailable = job === undefined ? undefined : jobs.get(job)?.unavailable;
  const collector = query.get("collector_id");
  if (job === undefined) respond(response, 400, "The job's name is not escaped correctly.\n");
  else if (unavailable) respondUnavailable(response, unavailable);
  else if (collector !== null) respond(response, 200, allocation.seat(collector)?.body(job) ?? "[]", JSON_TYPE);
  else respondWithAllShares(response, allocation.seats, job);
}

function answerExplain({ allocator, response, query }: Call): void {
  const [target, pod, job] = ["target", "pod", "job"].map((name) => query.get(name) || undefined);
  if (!(target ?? pod ?? job) || (pod && !pod.includes("/"))) {
    respond(response, 400, "Give target=ADDRESS, pod=NAMESPACE/NAME or job=NAME.\n");
  } else if (job && !allocator.jobs.get(job))
    respond(response, 404, "There is no such job. See /status for monitors that were refused.\n");
  else respondJson(response, explain(allocator, { target, pod, job }));
}

const ROUTES: ReadonlyMap<string, Route> = new Map<string, Route>([
  [TARGETS_ROUTE, { answer: answerTargets }],
  [
    "/scrape_configs",
    {
      answer({ allocator: { jobs, settings }, response, trusted }) {
        respond(
          response,
          200,
          jobs.scrapeConfigs(trusted || settings.allow_insecure_auth_secrets ? "revealed" : "masked"),
          JSON_TYPE,
        );
      },
    },
  ],
  [
    "/jobs",
    {
      answer({ allocator, response }) {
        const jobs = allocator.jobs.all().filter((job) => job.kept > 0);
        respondJson(response, Object.fromEntries(jobs.map(({ name }) => [name, { _link: targetsPath(name) }])));
      },
    },
  ],
  ["/explain", { answer: answerExplain }],
  ["/readyz", { answer: ({ response }) => respond(response, 200, "ok\n") }],
  ["/livez", { early: true, answer: ({ response }) => respond(response, 200, "ok\n") }],
  ["/status", { early: true, answer: ({ allocator, response }) => respondJson(response, status(allocator)) }],
  [
    "/metrics",
    {
      early: true,
      answer: async ({ allocator, response }) =>
        respond(response, 200, await allocator.metrics.text(), "text/plain; version=0.0.4; charset=utf-8"),
    },
  ],
  ["/", { early: true, answer: ({ response }) => respond(response, 200, `${[...ROUTES.keys()].join("\n")}\n`) }],
]);

/** `trusted` is for a listener that admits only clients with a certificate: they are given real credentials. */
export function requestListener(allocator: Allocator, trusted: boolean, log: Logger): RequestListener {
  return ({ method, url = "/" }, response) => {
    const start = performance.now();
    const mark = url.indexOf("?");
    const path = mark < 0 ? url : url.slice(0, mark);
    const job = TARGETS_PATH.exec(path)?.[1];
    const name = job === undefined ? path : TARGETS_ROUTE;
    const route = ROUTES.get(name);
    if (!route) return respond(response, 404, "There is no such path. See / for those that there are.\n");
    if (method !== "GET" && method !== "HEAD")
      return respond(response.setHeader("allow", "GET, HEAD"), 405, "Use GET.\n");
    const waitingFor = route.early ? undefined : allocator.waitingFor;
    if (waitingFor) return respondUnavailable(response, waitingFor);

    const fail = (error: unknown): void => {
      log.error({ route: name }, `A request failed: ${messageOf(error)}`);
      respond(response, 500, "The request failed. See the allocator's log.\n");
    };
    try {
      const query = new URLSearchParams(mark < 0 ? "" : url.slice(mark + 1));
      route.answer({ allocator, response, query, job: job ?? "", trusted })?.catch(fail);
    } catch (error) {
      fail(error);
    }
    allocator.metrics.answered(name, (performance.now() - start) / 1000);
  };
}

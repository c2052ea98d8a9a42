import type { ExplainQuery, Explanation, ServiceStatus } from "../../../src/features/allocator/api/service.ts";
import type { JsonObject } from "../../../src/kube/json.ts";
import type { Labels } from "../../../src/kube/objects.ts";

export interface TargetGroup {
  readonly targets: readonly string[];
  readonly labels: Labels;
}

export function targetsPath(job: string, collector?: string): string {
  return `/jobs/${encodeURIComponent(job)}/targets${collector ? `?collector_id=${collector}` : ""}`;
}

/** An allocator's HTTP API on the loopback. Any answer but 200 throws, so that `eventually` asks again. */
export class AllocatorApi {
  readonly port: number;

  constructor(port: number) {
    this.port = port;
  }

  async get(path: string): Promise<{ status: number; text: string }> {
    const response = await fetch(`http://127.0.0.1:${this.port}${path}`);
    return { status: response.status, text: await response.text() };
  }

  async json<T>(path: string): Promise<T> {
    const { status, text } = await this.get(path);
    if (status !== 200) throw new Error(`${path} answered ${status}: ${text}`);
    return JSON.parse(text);
  }

  scrapeConfigs(): Promise<Record<string, JsonObject>> {
    return this.json("/scrape_configs");
  }

  status(): Promise<ServiceStatus> {
    return this.json("/status");
  }

  /** Each as `subject: message`. */
  async problems(): Promise<string[]> {
    return (await this.status()).problems.map(({ subject, message }) => `${subject}: ${message}`);
  }

  explain(query: ExplainQuery): Promise<Explanation> {
    return this.json(`/explain?${new URLSearchParams({ ...query })}`);
  }

  /** A job's targets over all collectors, each with the collector that is served it. */
  async targets(job: string): Promise<(TargetGroup & { collector: string })[]> {
    const shares = await this.json<Record<string, { targets: TargetGroup[] | null }>>(targetsPath(job));
    return Object.entries(shares).flatMap(([collector, { targets }]) =>
      (targets ?? []).map((group) => ({ ...group, collector })),
    );
  }

  /** In order, and as often as they are served. */
  async addresses(job: string): Promise<string[]> {
    return (await this.targets(job)).flatMap(({ targets }) => targets).sort();
  }
}

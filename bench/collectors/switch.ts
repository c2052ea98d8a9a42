// Walks docs/switching/opentelemetry-operator.md against the real upstream operator, there and back, and counts the Pod
// templates that change. It needs the peer of `collectors`. `--peer otel-manifests=FOLDER` adds your own manifests.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { TargetAllocator } from "../../src/features/allocator/api/resource.ts";
import { OpenTelemetryCollector } from "../../src/features/collector/api/resource.ts";
import { hasCode, messageOf } from "../../src/kube/errors.ts";
import { sameJson } from "../../src/kube/json.ts";
import {
  DaemonSet,
  Deployment,
  MutatingWebhookConfiguration,
  Namespace,
  Service,
  StatefulSet,
} from "../../src/kube/kinds.ts";
import { type AnyObject, describe, type Kind, type KubeObject, keyOf, manifest } from "../../src/kube/objects.ts";
import { parseYamlDocuments } from "../../src/kube/yaml.ts";
import { createAuthority, issueLeaf } from "../../src/pki/certificates.ts";
import { APPLIED, MANAGE, OWNER_KIND } from "../../src/runtime/keys.ts";
import { startCluster } from "../../src/sandbox/cluster.ts";
import type { Cluster } from "../../src/sandbox/cluster-api.ts";
import { APP } from "../../src/workloads/otel/metadata.ts";
import type { Workload } from "../../src/workloads/readiness.ts";
import { inParallel } from "../../test/support/objects.ts";
import { freePort, type Program } from "../../test/support/program.ts";
import { eventually } from "../../test/support/wait.ts";
import { untilQuiet } from "../harness/process.ts";
import type { Row, Suite } from "../harness/suite.ts";
import { type Subject, signalbox, upstreamOf } from "./subjects.ts";

const KINDS: readonly Kind[] = [OpenTelemetryCollector, TargetAllocator];
const WORKLOADS: readonly Kind<Workload>[] = [Deployment, DaemonSet, StatefulSet];
const IMAGES = ["--collector-image=collector:0.0.0", "--target-allocator-image=allocator:0.0.0"];
const WEBHOOK = { name: "opentelemetry-operator" };
const HOUR_MS = 3_600_000;

const kindOf = (object: KubeObject): Kind | undefined =>
  KINDS.find(({ apiVersion, kind }) => kind === object.kind && apiVersion === object.apiVersion);

/** Each file's collectors and allocators go into a namespace of their own. */
function manifestsIn(folders: readonly string[]): AnyObject[] {
  const files = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  return files.flatMap((file, i) =>
    parseYamlDocuments(readFileSync(file, "utf8"))
      .map(({ value }) => value as AnyObject)
      .filter((object) => object && kindOf(object))
      .map((object) => ({
        ...object,
        spec: object.spec ?? {},
        metadata: { ...object.metadata, namespace: `file-${i}` },
      })),
  );
}

/** Starts upstream with its defaulting webhook, which its chart and cert-manager would set up. */
async function startUpstream({ client, directory, kubeconfig }: Cluster, peer: Subject): Promise<Program> {
  const authority = await createAuthority({ commonName: "peer", lifetimeMs: HOUR_MS });
  const leaf = await issueLeaf(authority, {
    commonName: "peer",
    hosts: ["127.0.0.1"],
    usages: ["server"],
    lifetimeMs: HOUR_MS,
  });
  const certificates = join(directory, "k8s-webhook-server/serving-certs");
  mkdirSync(certificates, { recursive: true });
  writeFileSync(join(certificates, "tls.crt"), leaf.certificate);
  writeFileSync(join(certificates, "tls.key"), leaf.key);
  const port = await freePort();
  const program = peer.start(kubeconfig, [...IMAGES, `--webhook-port=${port}`], {
    ENABLE_WEBHOOKS: "true",
    TMPDIR: directory,
  });
  const webhook = {
    name: "collectors.opentelemetry.io",
    admissionReviewVersions: ["v1"],
    sideEffects: "None",
    clientConfig: {
      url: `https://127.0.0.1:${port}/mutate-opentelemetry-io-v1beta1-opentelemetrycollector`,
      caBundle: Buffer.from(authority.certificate).toString("base64"),
    },
    rules: [
      {
        apiGroups: ["opentelemetry.io"],
        apiVersions: ["v1beta1"],
        resources: [OpenTelemetryCollector.plural],
        operations: ["CREATE", "UPDATE"],
      },
    ],
  };
  await client.apply(
    MutatingWebhookConfiguration,
    manifest(MutatingWebhookConfiguration, { metadata: WEBHOOK, webhooks: [webhook] }),
  );
  const config = { receivers: {}, exporters: {}, service: { pipelines: {} } };
  const probe = manifest(OpenTelemetryCollector, {
    metadata: { name: "probe", namespace: "default" },
    spec: { config },
  });
  await eventually(async () => {
    const admitted = await client.create(OpenTelemetryCollector, probe, { dryRun: true });
    if (!admitted.spec.upgradeStrategy) throw new Error("The peer's webhook is not called yet");
  });
  return program;
}

class Walk {
  readonly rows: Row[] = [];
  readonly #cluster: Cluster;
  readonly #progress: (message: string) => void;
  #templates = new Map<string, unknown>();

  constructor(cluster: Cluster, progress: (message: string) => void) {
    this.#cluster = cluster;
    this.#progress = progress;
  }

  async patchAll(objects: readonly KubeObject[], patch: object): Promise<void> {
    await inParallel(objects, (object) => this.#cluster.client.patch(kindOf(object) as Kind, object.metadata, patch));
  }

  /** Upstream would hand our keys on an embedded allocator down to its Pods. */
  async unmarkAllocators(namespaces: ReadonlySet<unknown>): Promise<void> {
    const all = await this.#cluster.client.list(TargetAllocator);
    const metadata = { labels: { [MANAGE]: null, [OWNER_KIND]: null }, annotations: { [APPLIED]: null } };
    await this.patchAll(
      all.filter((each) => namespaces.has(each.metadata.namespace)),
      { metadata },
    );
  }

  /**
   * Deletes the Services in the namespaces and waits until the operator has made them again, which proves that it has
   * been through every resource there. Then compares the Pod templates with those of the step before.
   */
  async step(title: string, operator: Program, isOurs: boolean, namespaces: ReadonlySet<unknown>): Promise<void> {
    const { client } = this.#cluster;
    const services = async (): Promise<Service[]> =>
      (await client.list(Service)).filter(({ metadata }) => namespaces.has(metadata.namespace));
    await untilQuiet(operator.pid, 4000);
    const listWorkloads = async (): Promise<Workload[]> =>
      (await Promise.all(WORKLOADS.map((kind) => client.list(kind)))).flat();
    // Older releases of upstream give a sidecar Services too, which select nothing.
    const running = new Set((await listWorkloads()).map(({ metadata }) => metadata.labels?.[APP.instance]));
    const before = (await services()).filter(({ metadata }) => running.has(metadata.labels?.[APP.instance]));
    await inParallel(before, ({ metadata }) => client.delete(Service, metadata));
    await eventually(async () => {
      const remade = (await services()).filter(({ metadata }) => Boolean(metadata.labels?.[OWNER_KIND]) === isOurs);
      const missing = before.map(describe).filter((name) => !remade.some((each) => describe(each) === name));
      if (missing.length > 0)
        throw new Error(`${title}: not made again: ${missing}\n${operator.lines.slice(-8).join("\n")}`);
    });
    await untilQuiet(operator.pid);
    const workloads = await listWorkloads();
    const templates = new Map(workloads.map((each) => [describe(each), [each.metadata.uid, each.spec?.template]]));
    const concerned = [...this.#templates].filter(([name]) => namespaces.has(/ (.*)\//.exec(name)?.[1]));
    const changed = concerned.filter(([name, template]) => !sameJson(template, templates.get(name)));
    for (const [name, template] of changed)
      this.#progress(
        `${name} changed\n  from ${JSON.stringify(template)}\n  to   ${JSON.stringify(templates.get(name))}`,
      );
    if (this.#templates.size > 0)
      this.rows.push({
        measure: `${title}: ${concerned.length} workloads`,
        unit: "",
        ours: changed.length,
        target: { atMost: 0 },
      });
    this.#templates = templates;
    this.#progress(`${title}: done`);
  }
}

async function walk(
  cluster: Cluster,
  peer: Subject,
  given: AnyObject[],
  progress: (message: string) => void,
): Promise<Row[]> {
  const { client, kubeconfig } = cluster;
  const steps = new Walk(cluster, progress);
  const all = new Set(given.map(({ metadata }) => metadata.namespace ?? ""));
  await peer.installCrds(cluster);
  await inParallel(all, (name) => client.create(Namespace, manifest(Namespace, { metadata: { name } })));
  let theirs = await startUpstream(cluster, peer);
  const admitted: AnyObject[] = [];
  for (const object of given) {
    await client.create(kindOf(object) as Kind, object).then(
      () => admitted.push(object),
      (error: unknown) => {
        if (!hasCode(error, 400, 403, 422)) throw error;
        progress(`upstream refuses ${keyOf(object.metadata)}, so it is left out: ${messageOf(error)}`);
      },
    );
  }
  await untilQuiet(theirs.pid, 4000);
  for (const { metadata, status } of await client.list(OpenTelemetryCollector)) {
    if (status?.version || !all.delete(metadata.namespace ?? "")) continue;
    progress(`upstream does not run ${keyOf(metadata)}, so its file is left out`);
  }
  const isLeftOut = ({ metadata }: KubeObject): boolean => !all.has(metadata.namespace ?? "");
  await steps.patchAll(admitted.filter(isLeftOut), { spec: { managementState: "unmanaged" } });
  const resources = admitted.filter((object) => !isLeftOut(object));
  const half = new Set([...all].filter((_, i) => i % 2 === 0));
  const some = resources.filter(({ metadata }) => half.has(metadata.namespace ?? ""));
  await steps.step("Upstream alone", theirs, false, all);

  let ours = signalbox.start(kubeconfig, [...IMAGES, `--watch-label-selector=${MANAGE}=true`]);
  await steps.patchAll(some, { metadata: { labels: { [MANAGE]: "true" } }, spec: { managementState: "unmanaged" } });
  await steps.step("Half move to Signalbox, under upstream's CRDs", ours, true, half);

  await steps.patchAll(some, { metadata: { labels: { [MANAGE]: null } } });
  await untilQuiet(ours.pid);
  await steps.unmarkAllocators(half);
  await steps.patchAll(some, { spec: { managementState: "managed" } });
  await steps.step("They move back", theirs, false, half);

  await Promise.all([ours.stop(), theirs.stop(), client.delete(MutatingWebhookConfiguration, WEBHOOK)]);
  ours = signalbox.start(kubeconfig, [...IMAGES, "--install-crds=adopt"]);
  await steps.step("All move to Signalbox, which adopts the CRDs", ours, true, all);

  const collectors = resources.filter(({ kind }) => kind === OpenTelemetryCollector.kind);
  await inParallel(collectors, ({ metadata, spec }) =>
    client.patch(OpenTelemetryCollector, metadata, [{ op: "replace", path: "/spec", value: spec }], { type: "json" }),
  );
  await steps.step("The manifests are applied again, without upstream's defaults", ours, true, all);

  await ours.stop();
  await steps.patchAll(collectors, { spec: { managementState: "unmanaged" } });
  await steps.unmarkAllocators(all);
  await peer.installCrds(cluster);
  theirs = await startUpstream(cluster, peer);
  await steps.patchAll(collectors, { spec: { managementState: "managed" } });
  await steps.step("All move back", theirs, false, all);
  await theirs.stop();
  return steps.rows;
}

export const run: Suite = async ({ peers, progress }) => {
  const peer = upstreamOf(peers);
  if (!peer) throw new Error("This suite needs --peer otel-manager=PROGRAM and --peer otel-crds=FOLDER.");
  const own = peers["otel-manifests"];
  const given = manifestsIn(["examples/collector", "examples/allocator", ...(own ? [own] : [])]);
  const cluster = await startCluster({ environment: process.env, node: "off", controllerManager: false });
  try {
    return [{ title: "Pod templates changed", rows: await walk(cluster, peer, given, progress) }];
  } finally {
    await cluster.stop();
  }
};

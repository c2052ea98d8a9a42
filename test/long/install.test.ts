import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { Deployment, Namespace, Pod } from "../../src/kube/kinds.ts";
import { keyOf } from "../../src/kube/objects.ts";
import { type OwnCluster, startCluster } from "../../src/sandbox/cluster.ts";
import { execute } from "../../src/sandbox/execute.ts";
import { nodeObstacle } from "../../src/sandbox/node/namespaces.ts";
import { startAsPods } from "../../src/sandbox/playground/pods.ts";
import { isComplete, scoreOf } from "../../src/sandbox/playground/scoreboard.ts";
import { findProgram, searchPath } from "../../src/sandbox/programs/source.ts";
import { buildImages, NODE_MAJOR } from "../support/install/images.ts";
import { applyAsUser, untilGone, untilObject } from "../support/objects.ts";
import { SIGNALBOX } from "../support/program.ts";
import { program } from "../support/programs.ts";
import { eventually } from "../support/wait.ts";

const PATIENCE_MS = 360_000;
const MIRROR = "localhost/mirror";
const LEVELS = { "signalbox-system": "restricted", tenant: "restricted", "node-logs": "privileged" };
const canBuild = process.getuid() === 0 && findProgram(["buildah"], searchPath(process.env));

describe.skipIf(!canBuild || (await nodeObstacle([], process.env)))(
  "the chart (needs root, buildah and a node)",
  () => {
    let cluster: OwnCluster;
    const run = async (name, ...args) => {
      const env = { PATH: process.env.PATH, HOME: cluster.directory, KUBECONFIG: cluster.kubeconfig };
      return execute([await program(name), ...args], { env });
    };
    const kubectl = (...args) => run("kubectl", "--namespace=tenant", ...args);
    const podsIn = async (...namespaces) =>
      (await Promise.all(namespaces.map((namespace) => cluster.client.list(Pod, { namespace })))).flat();
    const imagesOf = ({ spec }) => [...(spec.initContainers ?? []), ...spec.containers].map(({ image }) => image);

    async function install(changes = {}) {
      const [etcdVersion] = /\d+\.\d+\.\d+/.exec(await run("etcd", "--version"));
      const values = {
        image: { repository: `${MIRROR}/signalbox`, tag: "1" },
        imageRegistry: MIRROR,
        features: { controlplane: { enabled: true } },
        deploymentPerFeature: true,
        crds: { inChart: true },
        extraArgs: [`--tenant-etcd-version=${etcdVersion}`],
        fluentd: {
          enabled: true,
          image: `${MIRROR}/fluentd:1`,
          namespace: "node-logs",
          validate: false,
          extraArgs: ["--fluentd-rpc-port=0"],
        },
        ...changes,
      };
      const file = join(cluster.directory, "values.json");
      writeFileSync(file, JSON.stringify(values));
      await run(
        "helm",
        "upgrade",
        "--install",
        "signalbox",
        "deploy/chart",
        "--namespace=signalbox-system",
        `--values=${file}`,
        "--wait",
      );
    }

    /** Packs the real programs under whatever names the Pods ask the mirror for. */
    async function stockMirror() {
      for (const name of new Set((await podsIn("tenant", "node-logs")).flatMap(imagesOf))) {
        const [wanted] = basename(name).split(":");
        const tools = { etcd: ["etcd", "etcdctl"] }[wanted] ?? (wanted.startsWith("kube-") ? [wanted] : []);
        if (wanted.startsWith("opentelemetry-collector")) tools.push("otelcol");
        if (tools.length === 0) continue;
        const files = await Promise.all(tools.map(async (tool) => [`/usr/local/bin/${tool}`, await program(tool)]));
        await cluster.image({ name, files: Object.fromEntries(files), entrypoint: [tools[0]], user: 10001 });
      }
    }

    async function untilReady() {
      const kinds =
        "opentelemetrycollectors,targetallocators,telemetrygateways,telemetryroutes,fluentdconfigs,nestedcontrolplanes";
      await eventually(async () => {
        await stockMirror();
        const { items } = JSON.parse(await kubectl("get", kinds, "--output=json"));
        const conditions = items.map(({ kind, status }) => [
          kind,
          status?.conditions?.find(({ type }) => type === "Ready"),
        ]);
        expect(conditions.filter(([, ready]) => ready?.status !== "True")).toEqual([]);
        expect(items).toHaveLength(7);
      }, PATIENCE_MS);
    }

    beforeAll(async () => {
      const apiServerFlags = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"];
      cluster = await startCluster({ environment: process.env, node: "required", apiServerFlags });
      await buildImages(cluster, {
        signalbox: [`${MIRROR}/signalbox:1`, `${MIRROR}/signalbox:2`],
        fluentd: [`${MIRROR}/fluentd:1`],
      });
      for (const [name, level] of Object.entries(LEVELS)) {
        await applyAsUser(cluster.client, Namespace, {
          metadata: { name, labels: { "pod-security.kubernetes.io/enforce": level } },
        });
      }
      await cluster.addVolumes(1);
      await install();
    });
    afterAll(() => cluster?.stop());

    test("every feature works under its own ServiceAccount, in a restricted namespace", async () => {
      await eventually(() => kubectl("apply", "--filename=test/support/install/tenant.yaml"));
      const party = {
        namespace: "tenant",
        application: "app",
        endpoint: "http://telemetry-otlp.node-logs.svc:4318",
        backends: ["backend"],
      };
      const [backend] = await startAsPods(cluster.client, party, `${MIRROR}/signalbox:1`);
      await untilReady();
      await eventually(async () => expect(isComplete(await scoreOf(backend))).toBe(true));

      const compiled = await kubectl(
        "exec",
        "--namespace=node-logs",
        "daemonset/signalbox-fluentd",
        "--container=fluentd",
        "--",
        "sh",
        "-c",
        "cat /fluentd/etc/*.conf",
      );
      expect(compiled).toContain("kube.tenant.**");
      await untilObject(cluster.client, Deployment, { namespace: "tenant", name: "grafana-deployment" }, ({ status }) =>
        expect(status.replicas).toBe(1),
      );

      const [application] = await cluster.client.list(Pod, {
        namespace: "tenant",
        labelSelector: "app.kubernetes.io/name=app",
      });
      const metadata = {
        namespace: "tenant",
        name: "injected",
        annotations: { "sidecar.opentelemetry.io/inject": "sidecar" },
      };
      const injected = await cluster.client.create(Pod, { ...application, metadata }, { dryRun: true });
      expect(imagesOf(injected)).toContainEqual(expect.stringContaining("opentelemetry-collector"));

      for (const pod of await podsIn("signalbox-system")) {
        const log = await run("kubectl", "logs", "--namespace=signalbox-system", pod.metadata.name);
        // The admission plugin learns of a new CRD within half a minute, and until then refuses references to its kind.
        expect(log.replace(/.*cannot find RESTMapping.*/g, "")).not.toMatch(/forbidden|may not/i);
      }
    });

    test("the operator runs on the Dockerfile's version of Node.js", async () => {
      const operator = ["--namespace=signalbox-system", "deployment/signalbox-collector"];
      expect(await run("kubectl", "exec", ...operator, "--", "node", "--version")).toMatch(`v${NODE_MAJOR}.`);
    });

    test("no image lies outside the mirror", async () => {
      const images = (await podsIn(...Object.keys(LEVELS))).flatMap(imagesOf);
      expect(images).toContainEqual(expect.stringContaining("grafana"));
      expect(images.filter((image) => !image.startsWith(`${MIRROR}/`))).toEqual([]);
    });

    test("a feature has no rights to another's kinds, and the edit and view roles have theirs", async () => {
      const may = (user, verb, resource) =>
        kubectl("auth", "can-i", verb, resource, `--as=${user}`).then(
          () => true,
          () => false,
        );
      const grafana = "system:serviceaccount:signalbox-system:signalbox-grafana";
      expect([await may(grafana, "list", "grafanas"), await may(grafana, "list", "telemetryroutes")]).toEqual([
        true,
        false,
      ]);
      for (const role of ["edit", "view"])
        await kubectl("create", "rolebinding", role, `--clusterrole=${role}`, `--user=${role}`);
      await eventually(async () => expect(await may("edit", "create", "telemetryroutes")).toBe(true));
      await eventually(async () => expect(await may("view", "list", "telemetryroutes")).toBe(true));
      expect(await may("view", "create", "telemetryroutes")).toBe(false);
    });

    test("an upgrade restarts no Pod but the allocator's, which runs Signalbox itself", async () => {
      const identities = async () =>
        (await podsIn("tenant", "node-logs"))
          .filter(({ metadata }) => !metadata.name.includes("targetallocator"))
          .map(({ metadata, status }) => [
            keyOf(metadata),
            metadata.uid,
            status.containerStatuses?.map(({ restartCount }) => restartCount),
          ]);
      const before = await identities();
      const image = `${MIRROR}/signalbox:2`;
      await install({
        image: { repository: `${MIRROR}/signalbox`, tag: "2" },
        deploymentPerFeature: false,
        replicas: 2,
      });
      await untilObject(
        cluster.client,
        Deployment,
        { namespace: "tenant", name: "metrics-targetallocator" },
        ({ spec }) => expect(imagesOf(spec.template)).toEqual([image]),
      );
      await untilReady();
      await eventually(() => kubectl("get", "opentelemetrycollectors.v1alpha1.opentelemetry.io", "sidecar"));
      expect(await identities()).toEqual(before);
    });

    test("removing the release keeps the CRDs and the workloads, and the plain manifest takes them over", async () => {
      await run("helm", "uninstall", "signalbox", "--namespace=signalbox-system", "--wait");
      await kubectl("get", "statefulset/metrics-collector", "opentelemetrycollector/metrics");
      await eventually(async () => expect(await podsIn("signalbox-system")).toEqual([]));
      await run("kubectl", "apply", "--filename=deploy/signalbox.yaml");
      await run(
        "kubectl",
        "set",
        "image",
        "--namespace=signalbox-system",
        "deployment/signalbox",
        `signalbox=${MIRROR}/signalbox:2`,
      );
      await kubectl("delete", "service", "metrics-collector-monitoring");
      await eventually(() => kubectl("get", "service", "metrics-collector-monitoring"));
    });

    test("after signalbox uninstall the workloads still run, and a tenant's namespace can go", async () => {
      await run("kubectl", "delete", "--namespace=signalbox-system", "deployment/signalbox");
      await eventually(async () => expect(await podsIn("signalbox-system")).toEqual([]));
      await eventually(() => execute([...SIGNALBOX, "uninstall", `--kubeconfig=${cluster.kubeconfig}`]));
      await kubectl(
        "get",
        "statefulset/metrics-collector",
        "statefulset/nested-etcd",
        "opentelemetrycollector/metrics",
      );
      await cluster.client.delete(Namespace, { name: "tenant" });
      await untilGone(cluster.client, Namespace, { name: "tenant" });
    });
  },
);

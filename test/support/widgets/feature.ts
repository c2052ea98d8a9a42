// A small feature that uses every part of the runtime's contract, so that the runtime can be tested by itself.
import { appendFileSync } from "node:fs";
import * as z from "zod";
import { ClusterRole, ConfigMap, Deployment, optionalKind, Pod, Secret } from "../../../src/kube/kinds.ts";
import { type AnyObject, manifest } from "../../../src/kube/objects.ts";
import { secretText } from "../../../src/kube/secrets.ts";
import { fromLabelSelector } from "../../../src/kube/selectors.ts";
import { pause } from "../../../src/kube/time.ts";
import { labelSelector, stringMap } from "../../../src/runtime/api/fields.ts";
import { defineResource, type Parsed } from "../../../src/runtime/api/resource.ts";
import { type Child, defineController } from "../../../src/runtime/controller.ts";
import type { Feature } from "../../../src/runtime/feature.ts";
import { Refusal, Waiting } from "../../../src/runtime/problems.ts";
import type { View } from "../../../src/runtime/view.ts";

export const Gadget = optionalKind("optional.signalbox.dev/v1", "Gadget", "gadgets");

function renameText(object: AnyObject, from: string, to: string): AnyObject {
  const { [from]: text, ...spec } = (object.spec ?? {}) as Record<string, unknown>;
  return { ...object, spec: { ...spec, [to]: text } };
}

const fields = {
  selector: z.string().default("a"),
  podAnnotations: stringMap.optional(),
  workload: z.boolean().default(true),
  secretName: z.string().optional(),
  peers: labelSelector.optional(),
  clusterRole: z.boolean().optional(),
  gadget: z.boolean().optional(),
  leafSeconds: z.int().optional(),
  keepVersions: z.boolean().optional(),
  /** A file to which each pass appends when its outside work began and ended. */
  journal: z.string().optional(),
  unmanaged: z.boolean().optional(),
  colour: z.string().optional().meta({ unsupported: "Widgets are grey." }),
};

export const Widget = defineResource({
  apiVersion: "test.signalbox.dev/v1",
  kind: "Widget",
  plural: "widgets",
  namespaced: true,
  description: "A resource for testing the runtime.",
  spec: z.object({ text: z.string().default(""), ...fields }),
  status: z.object({
    text: z.string().optional(),
    secretLength: z.int().optional(),
    peers: z.array(z.string()).optional(),
  }),
  otherVersions: [
    {
      name: "v1alpha1",
      spec: z.object({ words: z.string().optional(), ...fields }),
      toStored: (object) => renameText(object, "words", "text"),
      fromStored: (object) => renameText(object, "text", "words"),
    },
  ],
});

type Widget = Parsed<typeof Widget>;

function deploymentOf({ metadata: { name }, spec }: Widget): Deployment {
  const labels = { widget: name, side: spec.selector };
  const container = {
    name: "main",
    image: "example.invalid/widget",
    resources: { limits: { cpu: 0.5, memory: "2048Mi" } },
    env: [{ name: "A", value: "1" }],
  };
  return manifest(Deployment, {
    metadata: { name, labels: { widget: name } },
    spec: {
      replicas: 0,
      selector: { matchLabels: labels },
      template: { metadata: { labels, annotations: spec.podAnnotations }, spec: { containers: [container] } },
    },
  });
}

function childrenOf(widget: Widget, view: View): Child[] {
  const { name, namespace } = widget.metadata;
  const { text, workload, clusterRole, gadget, leafSeconds, keepVersions } = widget.spec;
  const secret = (suffix: string): Secret => manifest(Secret, { metadata: { name: `${name}-${suffix}` } });
  const children: Child[] = [
    manifest(ConfigMap, {
      metadata: { name: keepVersions ? `${name}-${text}` : name, labels: { widget: name } },
      data: { text },
    }),
  ];
  if (workload) children.push({ object: deploymentOf(widget), recreate: true });
  if (clusterRole) children.push(manifest(ClusterRole, { metadata: { name: `${namespace}-${name}` }, rules: [] }));
  if (gadget && view.serves(Gadget))
    children.push(manifest(Gadget, { metadata: { name }, spec: { text } }) as AnyObject);
  if (leafSeconds) {
    children.push(
      { object: secret("password"), material: { type: "password", key: "password", bytes: 10 }, ifUnowned: "respect" },
      {
        object: secret("ca"),
        material: { type: "authority", commonName: name, lifetimeMs: 3_600_000 },
        lifetime: "retained",
      },
      {
        object: secret("leaf"),
        material: {
          type: "leaf",
          issuer: `${name}-ca`,
          commonName: name,
          usages: ["client"],
          lifetimeMs: leafSeconds * 1000,
        },
      },
    );
  }
  return children;
}

function peerTexts(view: View, namespace: string, selector: string): string[] {
  const peers = view.list(Widget, { namespace, selector: fromLabelSelector(JSON.parse(selector)) });
  return peers.map(({ metadata, spec }) => `${metadata.name}:${spec.text}`);
}

const controller = defineController({
  resource: Widget,
  reads: [Secret],
  owns: [ConfigMap, Deployment, Secret, ClusterRole, Gadget],
  finalizer: { name: "test.signalbox.dev/widget", needed: ({ spec }) => spec.clusterRole === true },
  ignores: (object) => (object as Widget).spec.unmanaged === true,
  plan(widget, view) {
    const { namespace = "" } = widget.metadata;
    const { text, secretName, peers, journal, keepVersions } = widget.spec;
    if (text === "bad") throw new Refusal({ field: "spec.text", problem: "is bad", remedy: "Make it good." });
    const value = secretName && secretText(view.get(Secret, { namespace, name: secretName }), "value");
    if (secretName && value === undefined) throw new Waiting("SecretMissing", `There is no Secret ${secretName}.`);
    return {
      children: childrenOf(widget, view),
      keep: keepVersions ? view.children(ConfigMap) : [],
      status: {
        text,
        secretLength: value?.length,
        peers: peers && view.derive(peerTexts, namespace, JSON.stringify(peers)),
      },
      intent: journal,
    };
  },
  sync: ({ metadata }, journal: string, { inLane, guard }) =>
    inLane(journal, async () => {
      // Each stamp is taken before the guard, so a process that was frozen in between records a time at which it still held the resource.
      const stamp = (edge: string): void => {
        const line = `${JSON.stringify({ name: metadata.name, pid: process.pid, edge, at: Number(process.hrtime.bigint() / 1000n) })}\n`;
        guard();
        appendFileSync(journal, line);
      };
      stamp("begin");
      await pause(40);
      stamp("end");
      return {};
    }),
});

export const widgets: Feature = {
  resources: [Widget],
  controllers: [controller],
  webhooks: [
    {
      name: "widget-pods",
      path: "/mutate-widget-pod",
      type: "mutating",
      fails: "open",
      neededFor: "Marking Pods",
      rules: [{ apiGroups: [""], apiVersions: ["v1"], resources: [Pod.plural], operations: ["CREATE"] }],
      objectSelector: { matchLabels: { marked: "please" } },
      reads: [Widget],
      async review({ object, namespace }, { read }) {
        const text = await read((view) => view.get(Widget, { namespace, name: "marker" })?.spec.text ?? "");
        return { object: { ...object, metadata: { ...object.metadata, annotations: { "a/b": text } } } };
      },
    },
  ],
};

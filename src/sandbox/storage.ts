// Local volumes for StatefulSets. Nothing provisions or wipes them, so each is used once.
import { randomBytes } from "node:crypto";
import { chmod, mkdir } from "node:fs/promises";
import type { Client } from "../kube/client.ts";
import { PersistentVolume, StorageClass } from "../kube/kinds.ts";
import { manifest } from "../kube/objects.ts";
import { NODE_NAME } from "./network.ts";
import type { Site } from "./site.ts";

const CLASS_NAME = "local";

export async function createStorageClass(client: Client): Promise<void> {
  const metadata = { name: CLASS_NAME, annotations: { "storageclass.kubernetes.io/is-default-class": "true" } };
  const body = { metadata, provisioner: "kubernetes.io/no-provisioner", volumeBindingMode: "WaitForFirstConsumer" };
  await client.create(StorageClass, manifest(StorageClass, body));
}

export async function addVolume(site: Site, client: Client): Promise<void> {
  const name = `local-${randomBytes(4).toString("hex")}`;
  const path = site.path("volumes", name);
  await mkdir(path, { recursive: true });
  await chmod(path, 0o777);
  const onTheNode = { key: "kubernetes.io/hostname", operator: "In", values: [NODE_NAME] };
  const spec = {
    storageClassName: CLASS_NAME,
    accessModes: ["ReadWriteOnce"],
    capacity: { storage: "100Gi" },
    local: { path },
    nodeAffinity: { required: { nodeSelectorTerms: [{ matchExpressions: [onTheNode] }] } },
  };
  await client.create(PersistentVolume, manifest(PersistentVolume, { metadata: { name }, spec }));
}

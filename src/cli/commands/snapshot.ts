import { saveSnapshot } from "../../features/controlplane/commands/snapshot.ts";
import { fileFlag, tenantCommand } from "../tenant-command.ts";

export const define = tenantCommand(
  { file: fileFlag("Where to write the snapshot") },
  async (session, tenant, { file }) => {
    console.log(`Saved ${await saveSnapshot(session, tenant, file)} bytes of ${tenant.clusterName} to ${file}.`);
  },
);

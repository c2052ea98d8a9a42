import { restoreSnapshot } from "../../features/controlplane/commands/restore.ts";
import { duration, text } from "../flags.ts";
import { fileFlag, tenantCommand } from "../tenant-command.ts";

export const define = tenantCommand(
  {
    file: fileFlag("The snapshot that replaces all of the tenant's data"),
    helperImage: text("An image with a shell, which receives the file", "docker.io/library/busybox:1.37"),
    timeout: duration("How long to wait for each step", "10m"),
  },
  async (session, tenant, { file, helperImage, timeout }) => {
    await restoreSnapshot(session, tenant, { file, helperImage, timeoutMs: timeout });
    console.log(`Restored ${tenant.clusterName} from ${file}.`);
  },
);

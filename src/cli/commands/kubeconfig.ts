import { tenantKubeconfig } from "../../features/controlplane/commands/tenant.ts";
import { valueFlag } from "../flags.ts";
import { tenantCommand } from "../tenant-command.ts";

function serverUrl(text: string): string | undefined {
  if (text && !(text.startsWith("https://") && URL.canParse(text)))
    throw new Error("expected a URL such as https://localhost:6443");
  return text || undefined;
}

export const define = tenantCommand(
  {
    server: valueFlag("<url>", "Another address that leads to the API server, such as a forwarded port", "", serverUrl),
  },
  async (session, tenant, { server }) => {
    process.stdout.write(await tenantKubeconfig(session, tenant, server));
  },
);

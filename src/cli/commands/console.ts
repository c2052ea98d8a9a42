import { startConsole } from "../../console/server.ts";
import { aborted } from "../../kube/time.ts";
import { specialRange } from "../../runtime/addresses.ts";
import { packageFile } from "../../sandbox/package-files.ts";
import type { DefineCommand } from "../command.ts";
import { addFlags, address, UsageError } from "../flags.ts";
import { addInspectionFlags } from "../inspection.ts";

export const define: DefineCommand = (command) => {
  const read = addFlags(command, { listen: address("Where to serve the page", "127.0.0.1:8090") });
  const connect = addInspectionFlags(command);
  return async (invocation) => {
    const { listen } = read(invocation.environment);
    if (!listen) throw new UsageError("--listen: expected host:port");
    if (specialRange(listen.host ?? "") !== "loopback" || /^(0\.0\.0\.0|::)$/.test(listen.host ?? "")) {
      console.error("warning: the console has no login, so whoever can reach this address sees what you can");
    }
    const inspection = await connect(invocation);
    const port = await startConsole(inspection, {
      features: inspection.features,
      address: listen,
      pageFolder: packageFile("dist/console"),
    });
    console.log(`The console is at http://localhost:${port}/`);
    await aborted(invocation.signal);
    return 0;
  };
};

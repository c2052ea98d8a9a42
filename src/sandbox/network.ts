import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

export const LOOPBACK = "127.0.0.1";

// The node's addresses exist only in its own network namespace, which has no route to anywhere else.
export const NODE_NAME = "node1";
export const NODE_ADDRESS = "10.200.0.1";
export const POD_RANGE = "10.244.0.0/24";
export const SERVICE_RANGE = "10.96.0.0/16";
export const API_SERVICE_ADDRESS = "10.96.0.1";

/** A port stays free until its program listens, so it must not be given out twice. */
const givenOut = new Set<number>();

/** It lies below the range that outgoing connections draw on, so none takes it while its server starts or restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(15_000, 30_000);
    if (givenOut.has(port)) continue;
    givenOut.add(port);
    const server = createServer().listen(port, LOOPBACK);
    try {
      await once(server, "listening");
      await once(server.close(), "close");
      return port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    }
  }
}

import { readFile, writeFile } from "node:fs/promises";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A TCP relay between one process and the API server, which a test can cut. */
export class Relay {
  readonly #sockets = new Set<Socket>();
  #upstreamPort = 0;
  #cut = false;
  readonly #server = createServer((socket) => {
    const upstream = connect(this.#upstreamPort, "127.0.0.1");
    this.#carry(socket, upstream);
    this.#carry(upstream, socket);
  }).unref();

  /** Writes a copy of the kubeconfig that leads through the relay, and resolves to its path. */
  readonly interpose = async (kubeconfig: string): Promise<string> => {
    await new Promise<void>((resolve) => this.#server.listen(0, "127.0.0.1", resolve));
    const text = (await readFile(kubeconfig, "utf8")).replace(/127\.0\.0\.1:(\d+)/, (_, port) => {
      this.#upstreamPort = Number(port);
      return `127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
    });
    await writeFile(`${kubeconfig}.relayed`, text);
    return `${kubeconfig}.relayed`;
  };

  /** Drops every byte from now on, and tells neither side. */
  cut(): void {
    this.#cut = true;
  }

  mend(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#cut = false;
  }

  #carry(from: Socket, to: Socket): void {
    this.#sockets.add(from.setNoDelay());
    from.on("data", (chunk) => this.#cut || to.write(chunk));
    from.on("error", () => to.destroy());
    from.on("close", () => {
      this.#sockets.delete(from);
      to.end();
    });
  }
}

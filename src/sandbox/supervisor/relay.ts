import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";

export type Address = { readonly host: string; readonly port: number } | { readonly path: string };

/** Passes every connection made to one address on to another. Resolves to the port listened on, if there is one. */
export async function relay(from: Address, to: Address): Promise<number> {
  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (near) => {
    const far = connect({ ...to, ...options });
    near.on("error", () => far.destroy()).pipe(far);
    far.on("error", () => near.destroy()).pipe(near);
  });
  await once(server.listen(from), "listening");
  return "path" in from ? 0 : (server.address() as AddressInfo).port;
}

/** Fails unless something accepts connections there. */
export async function probe(address: Address): Promise<void> {
  const socket = connect(address);
  await once(socket, "connect", { signal: AbortSignal.timeout(1000) }).finally(() => socket.destroy());
}

// Claims between processes. A claim is a listening Unix socket, so the kernel gives it up however its holder dies.
import { once } from "node:events";
import { lstat, mkdir, rm } from "node:fs/promises";
import { connect, createServer, type Socket } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { digest } from "../kube/json.ts";

export type Release = () => void;

/** This user's folder for sockets and clusters. Its path is short, as a socket's must be. */
export async function runtimeDirectory(): Promise<string> {
  const uid = process.getuid?.() ?? userInfo().uid;
  const directory = join(tmpdir(), `signalbox-${uid}`);
  await mkdir(directory, { recursive: true, mode: 0o700 });
  if ((await lstat(directory)).uid !== uid) throw new Error(`${directory} is another user's. Set TMPDIR elsewhere.`);
  return directory;
}

/** Fails with EADDRINUSE if the path is, or was, claimed. */
export async function claim(path: string): Promise<Release> {
  const waiters = new Set<Socket>();
  const server = createServer((socket) => {
    waiters.add(socket.unref());
    socket.on("error", () => undefined).on("close", () => waiters.delete(socket));
    socket.resume();
  });
  await once(server.listen(path).unref(), "listening");
  return () => {
    server.close();
    for (const socket of waiters) socket.destroy();
  };
}

/** A connection that closes when the claim ends, or else the code of the error that connecting gave. */
function visit(path: string): Promise<Socket | string> {
  return new Promise((resolve) => {
    const socket = connect(path, () => resolve(socket.resume()));
    socket.on("error", (error: NodeJS.ErrnoException) => resolve(error.code ?? ""));
  });
}

/** True only if the claim's holder is known to be dead. */
export async function isAbandoned(path: string): Promise<boolean> {
  const answer = await visit(path);
  if (typeof answer !== "string") answer.destroy();
  return answer === "ECONNREFUSED";
}

/**
 * Does the work once no other process is doing work of that name. Two that find the same dead holder may both go
 * ahead, so the lock saves effort, and the work must still publish its result atomically.
 */
export async function withLock<T>(
  name: string,
  work: () => Promise<T>,
  options: { readonly signal?: AbortSignal; onWait?(): void } = {},
): Promise<T> {
  const path = join(await runtimeDirectory(), `lock-${digest(name)}`);
  for (;;) {
    const release = await claim(path).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "EADDRINUSE") throw error;
    });
    if (release) return work().finally(release);
    const holder = await visit(path);
    if (holder === "ECONNREFUSED") await rm(path, { force: true });
    if (typeof holder === "string") continue;
    options.onWait?.();
    await once(holder, "close", { signal: options.signal }).catch(() => holder.destroy());
    options.signal?.throwIfAborted();
  }
}

// These make the names of files on the nodes. Were they to change, buffered logs would be stranded and files read again.
import { sha256 } from "../../../kube/json.ts";

export function nameHash(owner: string, value: string): string {
  return sha256(`${owner}:${value}`).slice(0, 40);
}

export function safeName(text: string): string {
  return text.replace(/[^\p{L}\p{Nd}_-]/gu, "-");
}

/** Gives 1 the first time that it sees a name, then 2, and so on. */
export function useCounter(): (name: string) => number {
  const uses = new Map<string, number>();
  return (name) => {
    const use = (uses.get(name) ?? 0) + 1;
    uses.set(name, use);
    return use;
  };
}

// In a module of its own, so that it is loaded only where there is a proxy.
import type { Agent } from "node:http";
import { HttpProxyAgent } from "http-proxy-agent";
import { HttpsProxyAgent } from "https-proxy-agent";

export function proxyAgent(proxy: string, secure: boolean): Agent {
  return secure ? new HttpsProxyAgent(proxy) : new HttpProxyAgent(proxy);
}

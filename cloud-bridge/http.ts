import { unescape } from "node:querystring";

/** Where and how to send JSON. `fetch` takes no URL with a user in it, so that becomes a header. */
export function requestTarget(address: string, extraHeaders?: Record<string, string>): { url: URL; headers: Headers } {
  const url = new URL(address);
  const headers = new Headers(extraHeaders);
  headers.set("content-type", "application/json");
  if (url.username || url.password) {
    const login = Buffer.from(`${unescape(url.username)}:${unescape(url.password)}`);
    headers.set("authorization", `Basic ${login.toString("base64")}`);
    url.username = url.password = "";
  }
  return { url, headers };
}

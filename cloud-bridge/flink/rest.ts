import { requestTarget } from "../http.ts";
import { REQUEST_TIMEOUT_MS } from "../sinks/sink.ts";

/** One call of a Flink REST interface: the cluster's, or the SQL gateway's. */
export async function callFlink<Answer>(base: string, method: string, path: string, body?: object): Promise<Answer> {
  const { url, headers } = requestTarget(base.replace(/\/*$/, "") + path);
  let response: Response;
  try {
    response = await fetch(url, {
      method,
      headers,
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    });
  } catch (cause) {
    throw new Error(`Flink does not answer at ${url.origin}; check "flink" and "sqlGateway" under "cloud"`, { cause });
  }
  if (response.ok) return (await response.json()) as Answer;
  const { errors = [response.statusText] } = (await response.json().catch(() => ({}))) as { errors?: string[] };
  throw new Error(`Flink answered ${response.status}: ${rootCause(errors.join("\n"))}`);
}

/** The message of the innermost exception in a Java stack trace. */
export function rootCause(trace: string): string {
  const innermost = trace.split("\nCaused by: ").at(-1)!;
  return innermost
    .split(/\n\s+(?:at |\.\.\. )/)[0]!
    .replace(/^([\w.$]+(?:Exception|Error|Throwable): )+/, "")
    .trim();
}

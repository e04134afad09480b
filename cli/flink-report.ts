import { uplinkOf } from "../cloud-bridge/cluster.ts";
import { jobStatus } from "../cloud-bridge/flink/status.ts";
import { describeError } from "../cloud-bridge/secrets.ts";
import type { CloudReport } from "../gateway/api/cloud.ts";
import type { Site } from "../rules/site/site.ts";

/** How a site's Flink job is doing, for the console. */
export async function flinkReport(site: Site): Promise<CloudReport["flink"]> {
  if (site.settings.cloud === undefined) return null;
  let secrets = {};
  try {
    secrets = { sasl: uplinkOf(site).sasl };
    const job = await jobStatus(site);
    if (!job) return { error: 'Flink knows no job of this site. "wayside cloud deploy" starts it.' };
    return { job: { ...job, lastFailure: job.lastFailure && describeError(job.lastFailure, secrets) } };
  } catch (error) {
    return { error: describeError(error, secrets) };
  }
}

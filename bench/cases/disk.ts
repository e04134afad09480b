import { FEW_FAST, Load } from "../load/load.ts";
import { boundFinding, type Finding, figure, medians, type Plan, scaled } from "../measure.ts";
import { USUAL_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

/** The whole data folder after a clean stop, which checkpoints, beside the payloads as they were sent. */
export async function disk(plan: Plan): Promise<Finding[]> {
  const { sentBytes, storedBytes } = await medians(plan, "bytes a reading", async () => {
    await using gateway = await Gateway.start(USUAL_SITE);
    await using load = await Load.start(gateway, { ...FEW_FAST, trucks: 1000 });
    await load.call("flood", { ...FEW_FAST, readings: scaled(5_000_000, plan) });
    await load.call("disconnect");
    const totals = await load.call("totals");
    await gateway.handled(totals.readings);
    await gateway.program.stop("SIGTERM");
    await gateway.verify(totals);
    return { sentBytes: totals.payloadBytes / totals.readings, storedBytes: gateway.storeBytes() / totals.readings };
  });
  const beside = `${figure(storedBytes)} bytes a reading, of ${figure(sentBytes)} sent`;
  return [boundFinding("Disk", (100 * storedBytes) / sentBytes, 33.3, "% of the JSON", beside)];
}

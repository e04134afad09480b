import { truckId } from "../../devices-sim/truck.ts";
import { FEW_FAST, Load } from "../load/load.ts";
import { expectCount } from "../machine.ts";
import { boundFinding, type Finding, figure, medians, type Plan, scaled } from "../measure.ts";
import { USUAL_SITE } from "../site.ts";
import { Gateway } from "../wayside.ts";

/** From `kill -9` straight after a flood until the gateway is ready again, with a large store. */
export async function recovery(plan: Plan): Promise<Finding[]> {
  await using gateway = await Gateway.start(USUAL_SITE);
  await using load = await Load.start(gateway, { ...FEW_FAST, trucks: 10_000 });
  const readings = scaled(10_000_000, plan);
  console.error(`  storing ${figure(readings)} readings`);
  await load.call("flood", { ...FEW_FAST, readings });
  const { readyS } = await medians(plan, "recovery", async () => {
    await load.call("flood", { ...FEW_FAST, seconds: plan.seconds });
    await load.call("disconnect");
    await gateway.program.stop("SIGKILL");
    const startMs = performance.now();
    await gateway.serve();
    const readyS = (performance.now() - startMs) / 1000;
    await load.call("connect", gateway.port, false);
    return { readyS };
  });
  const totals = await load.call("totals");
  await gateway.verify(totals);
  await expectCount("readings of one truck", totals.firstTruckReadings, () =>
    gateway.stored(["readings", "--device", truckId(0)]),
  );
  return [boundFinding(`Ready after a kill, ${figure(readings)} readings stored`, readyS, 5, "s")];
}

import assert from "node:assert/strict";
import { assertEventsReachKafka, DRIVING_RULES } from "../services/through-kafka.ts";

describe("a real truck's track, through a gateway into Kafka", () => {
  it("gives kcat the events of replay", async () => {
    const map = "device=vehicleplatenumber,ts=location_time,speed=gps_speed,odometer=mileage,ignition=acc_state";
    const file = ["../shared/data/trucks/AA00002_3.csv", "--map", map];
    const events = await assertEventsReachKafka(
      "jiangxi",
      DRIVING_RULES,
      "../shared/data/fences/prefectures.json",
      file,
    );
    assert.deepEqual(new Set(events.map(({ type }) => type)), new Set(["overspeed", "geofence", "fatigue"]));
  }).timeout(300_000);
});

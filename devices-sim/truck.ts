import { Random } from "./random.ts";
import { type Leg, type Road, ROADS } from "./roads.ts";

const MINUTE_S = 60;
const HOUR_S = 3600;
const TANK_L = 400;
const RESERVE_L = 60;
/** This near to a depot the road is a street, with traffic lights. */
const TOWN_KM = 4;
/** In km/h per second. */
const PULL = 1.8;
const BRAKE = 4;
const EMERGENCY_BRAKE = 19;

export function truckId(index: number): string {
  return `T${String(index + 1).padStart(3, "0")}`;
}

/**
 * One truck and whoever drives it; its members are the truth, before any sensor errs. Its road and habits follow from
 * its index: every fourth truck speeds, every seventh drives too long, and every sixth is refrigerated. The first does
 * not stop at all in its first four hours.
 */
export class Truck {
  lat = 0;
  lon = 0;
  heading = 0;
  speed: number;
  ignition = true;
  odometer: number;
  fuel: number;
  load: number;
  driver: string;
  /** Undefined without a refrigerated body. */
  temperature: number | undefined;

  private readonly random: Random;
  private readonly road: Road;
  private readonly crew: readonly [string, string];
  private readonly speeds: boolean;
  private readonly stretchS: number;
  private readonly cruise: number;
  private km: number;
  private direction: 1 | -1;
  private legIndex = 0;
  private drivenS: number;
  private shiftS: number;
  /** A passing urge or obstacle: the speed that it asks for, and for how much longer. */
  private spellSpeed = 0;
  private spellS = 0;
  private braking = BRAKE;
  private standS = 0;
  private filling = false;
  private doorsOpen = false;

  constructor(seed: number, index: number) {
    const random = new Random(seed, 1, index);
    const overworks = index % 7 === 0;
    this.random = random;
    this.road = ROADS[index % ROADS.length]!;
    this.crew = [`D${truckId(index).slice(1)}A`, `D${truckId(index).slice(1)}B`];
    this.driver = this.crew[0];
    this.speeds = index % 4 === 1;
    this.stretchS = HOUR_S * (overworks ? random.between(4.5, 5.5) : random.between(2, 3.2));
    this.drivenS = overworks ? 0 : random.between(0, this.stretchS);
    this.shiftS = this.drivenS;
    this.cruise = random.between(68, 76);
    this.km = this.road.lengthKm * random.between(0.05, 0.95);
    this.direction = random.chance(0.5) ? 1 : -1;
    this.speed = this.inTown() ? 40 : this.cruise;
    this.odometer = random.between(20_000, 600_000);
    this.fuel = TANK_L * random.between(0.55, 0.95);
    this.load = this.cargo();
    this.temperature = index % 6 === 2 ? 4 : undefined;
    this.place();
  }

  get inTunnel(): boolean {
    return this.km > this.road.tunnel[0] && this.km < this.road.tunnel[1];
  }

  advance(seconds: number): void {
    for (let left = seconds; left > 0; left--) {
      const stepS = Math.min(left, 1);
      this.shiftS += stepS;
      if (this.standS > 0) this.stand(stepS);
      else this.drive(stepS);
      if (this.temperature !== undefined) {
        this.temperature += ((this.doorsOpen ? 11 : 4) - this.temperature) * (stepS / (20 * MINUTE_S));
      }
    }
  }

  private stand(stepS: number): void {
    this.standS -= stepS;
    if (this.filling) this.fuel = Math.min(TANK_L, this.fuel + stepS);
    if (this.ignition) this.fuel -= (2 * stepS) / HOUR_S;
    if (this.standS > 0) return;
    this.ignition = true;
    this.filling = this.doorsOpen = false;
    if (this.shiftS > 8 * HOUR_S && this.drivenS === 0) {
      this.driver = this.crew[this.driver === this.crew[0] ? 1 : 0];
      this.shiftS = 0;
    }
  }

  private drive(stepS: number): void {
    const mustStop = (this.drivenS > this.stretchS || this.fuel < RESERVE_L) && !this.inTunnel;
    const leftKm = this.road.ring ? Infinity : this.direction > 0 ? this.road.lengthKm - this.km : this.km;
    // The speed from which gentle braking ends at the depot's gate.
    const approach = Math.sqrt(HOUR_S * BRAKE * leftKm);
    const wanted = mustStop ? 0 : Math.min(this.wantedSpeed(stepS), approach);
    const before = this.speed;
    this.speed = Math.max(before - this.braking * stepS, Math.min(before + PULL * stepS, wanted));
    const km = Math.min(leftKm, (((before + this.speed) / 2) * stepS) / HOUR_S);
    this.km += km * this.direction;
    this.odometer += km;
    this.fuel -= km * (0.22 + this.load / 200_000);
    this.drivenS += stepS;
    this.place();
    if (leftKm - km < 0.001) this.callAtDepot();
    else if (mustStop && this.speed === 0) this.pullOver();
  }

  private wantedSpeed(stepS: number): number {
    const { random } = this;
    this.spellS -= stepS;
    if (this.spellS > 0) return this.spellSpeed === 0 ? 0 : this.spellSpeed + random.noise(1.5);
    this.braking = BRAKE;
    const town = this.inTown();
    // Each `every` is the mean time between two such spells.
    const every = (seconds: number): boolean => random.chance(stepS / seconds);
    if (town && every(2 * MINUTE_S)) this.startSpell(0, random.between(25, 70));
    else if (!town && this.speeds && every(6 * MINUTE_S))
      this.startSpell(random.between(88, 106), random.between(30, 120));
    else if (every(40 * MINUTE_S)) this.startSpell(random.between(15, 35), random.between(40, 200));
    else if (every((this.speeds ? 1 : 12) * HOUR_S)) {
      this.startSpell(15, 5);
      this.braking = EMERGENCY_BRAKE;
    }
    return this.cruise * (town ? 0.6 : 1) + random.noise(2);
  }

  private startSpell(speed: number, seconds: number): void {
    this.spellSpeed = speed;
    this.spellS = seconds;
  }

  private callAtDepot(): void {
    this.direction = this.direction > 0 ? -1 : 1;
    this.load = this.cargo();
    this.doorsOpen = true;
    this.filling = this.fuel < 2 * RESERVE_L;
    // Some drivers leave the engine idling while they are loaded.
    this.park(this.random.between(8, 18), !this.filling && this.random.chance(0.2));
  }

  private pullOver(): void {
    this.filling = this.fuel < RESERVE_L;
    if (this.drivenS <= this.stretchS) return this.park(this.random.between(7, 12), false);
    this.drivenS = 0;
    this.park(this.random.between(25, 50), false);
  }

  private park(minutes: number, ignition: boolean): void {
    this.speed = this.spellS = 0;
    this.standS = minutes * MINUTE_S;
    this.ignition = ignition;
  }

  private cargo(): number {
    return 100 * Math.round(this.random.between(40, 260));
  }

  private inTown(): boolean {
    return !this.road.ring && (this.km < TOWN_KM || this.km > this.road.lengthKm - TOWN_KM);
  }

  private place(): void {
    const { legs, lengthKm, ring } = this.road;
    if (ring) this.km = (this.km + lengthKm) % lengthKm;
    while (this.legIndex > 0 && this.km < legs[this.legIndex]!.fromKm) this.legIndex--;
    while (this.legIndex < legs.length - 1 && this.km > legs[this.legIndex]!.toKm) this.legIndex++;
    const leg: Leg = legs[this.legIndex]!;
    this.lat = leg.lat + leg.latPerKm * (this.km - leg.fromKm);
    this.lon = leg.lon + leg.lonPerKm * (this.km - leg.fromKm);
    this.heading = this.direction > 0 ? leg.heading : (leg.heading + 180) % 360;
  }
}

import type { Roster } from "../enrich/driver.ts";
import { recordId } from "../records.ts";
import type { Shelf } from "./ports.ts";

const PAGE = 16;

/** The series of a driver's punch-ins, and that of the trucks which have asked about them. Values are track names. */
export const punchSeries = (driverId: string): string => `u${driverId}`;
export const askerSeries = (driverId: string): string => `a${driverId}`;

/** One truck's view of the stored punch-ins. It remembers its last answer, since it is asked at every reading. */
export class StoredRoster implements Roster {
  private readonly shelf: Shelf;
  private readonly track: string;
  private answer: { driver: string; afterMs: number; takenAt: number } | undefined = undefined;

  constructor(shelf: Shelf, track: string) {
    this.shelf = shelf;
    this.track = track;
  }

  /** A punch-in that it may have asked about has changed. */
  forget(): void {
    this.answer = undefined;
  }

  takenAt(driver: string, afterMs: number): number {
    const { shelf, track, answer } = this;
    if (answer?.driver === driver && answer.afterMs === afterMs) return answer.takenAt;
    const driverId = recordId(driver);
    if (answer?.driver !== driver) shelf.set(askerSeries(driverId), 0, recordId(track), track);
    let page = shelf.after(punchSeries(driverId), afterMs, PAGE);
    for (let last = page.at(-1); last && page.every(({ value }) => value === track); last = page.at(-1)) {
      page = shelf.after(punchSeries(driverId), last.time, PAGE, last.id);
    }
    const takenAt = page.find(({ value }) => value !== track)?.time ?? Number.POSITIVE_INFINITY;
    this.answer = { driver, afterMs, takenAt };
    return takenAt;
  }
}

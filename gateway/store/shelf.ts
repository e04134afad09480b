import type { Entry, HeadTable, Heads, Shelf } from "../../rules/engine/ports.ts";
import { compareText } from "../../rules/reading.ts";
import { partitionPoint } from "../../rules/sorted.ts";
import { type Change, type Key, keyAfter, type Row, scan, type Table } from "./table.ts";

/** In the state table: [SERIES, series, time, id] and [HEADS, table, name]. */
export const SERIES = "s";
export const HEADS = "h";

interface Place {
  time: number;
  id: string;
}

/** An entry that differs from the table's; an undefined value stands for a removal. */
interface Edit extends Place {
  value: string | undefined;
}

type Layer = Map<string, Edit[]>;

const order = (a: Place, b: Place): number => a.time - b.time || compareText(a.id, b.id);
/** Sorts after every id. */
const LAST_ID = "~";

function indexOf(edits: Edit[], place: Place): number {
  return partitionPoint(edits.length, (index) => order(edits[index] as Edit, place) < 0);
}

function entryOf({ key, value }: Row): Edit {
  return { time: key[2] as number, id: key[3] as string, value: value.toString() };
}

/** The engine's series: the state table, with the edits since the last checkpoint laid over it. */
export class LayeredShelf implements Shelf {
  /** Characters set since the last checkpoint. */
  size = 0;
  private readonly table: Table;
  /** Newest first: the present edits, then those that a checkpoint is writing. */
  private layers: [Layer, ...Layer[]] = [new Map()];

  constructor(table: Table) {
    this.table = table;
  }

  get(series: string, time: number, id: string): string | undefined {
    for (const layer of this.layers) {
      const edits = layer.get(series);
      const edit = edits?.[indexOf(edits, { time, id })];
      if (edit?.time === time && edit.id === id) return edit.value;
    }
    return this.table.get([SERIES, series, time, id])?.toString();
  }

  set(series: string, time: number, id: string, value: string | undefined): void {
    const [layer] = this.layers;
    const edit = { time, id, value };
    const edits = layer.get(series) ?? [];
    const at = indexOf(edits, edit);
    const old = edits[at]?.time === time && edits[at].id === id ? edits[at] : undefined;
    edits.splice(at, old ? 1 : 0, edit);
    layer.set(series, edits);
    this.size += (value?.length ?? 0) - (old ? (old.value?.length ?? 0) : -100);
  }

  after(series: string, time: number, limit: number, id = LAST_ID): Entry[] {
    return this.walk(series, { time, id }, limit, 1);
  }

  before(series: string, time: number): Entry | undefined {
    return this.walk(series, { time, id: "" }, 1, -1)[0];
  }

  /** Starts a new layer, and returns the edits for a checkpoint to write. They are read from memory until `stored`. */
  cut(): Iterable<Change> {
    const [frozen] = this.layers;
    this.layers = [new Map(), frozen];
    this.size = 0;
    return changesOf(frozen);
  }

  stored(): void {
    this.layers = [this.layers[0]];
  }

  /** The entries next to a place, in one direction. */
  private walk(series: string, start: Place, limit: number, direction: 1 | -1): Entry[] {
    const found: Entry[] = [];
    for (let place: Place | undefined = start; place && found.length < limit; ) {
      const count = Math.min(limit - found.length, 1024);
      const sources: Edit[][] = [
        ...this.layers.map((layer) => nextIn(layer.get(series) ?? [], place as Place, count, direction)),
        this.nextStored(series, place, count, direction),
      ];
      // Beyond the end of a source that has more, the others do not tell the whole story.
      place = sources.flatMap((edits) => edits[count - 1] ?? []).sort((a, b) => direction * order(a, b))[0];
      let last: Edit | undefined;
      for (const edit of sources.flat().sort((a, b) => direction * order(a, b))) {
        if (found.length === limit || (place && direction * order(edit, place) > 0)) break;
        if (edit.value !== undefined && !(last && order(last, edit) === 0)) found.push(edit as Entry);
        last = edit;
      }
    }
    return found;
  }

  private nextStored(series: string, { time, id }: Place, limit: number, direction: 1 | -1): Edit[] {
    const place: Key = id === "" ? [time] : [time, id];
    const bounds = direction === 1 ? { from: keyAfter(place) } : { to: place, reverse: true };
    return this.table.rows({ prefix: [SERIES, series], ...bounds, limit }).map(entryOf);
  }
}

function nextIn(edits: Edit[], place: Place, count: number, direction: 1 | -1): Edit[] {
  const at = indexOf(edits, place);
  if (direction === -1) return edits.slice(Math.max(0, at - count), at).reverse();
  const from = edits[at] && order(edits[at], place) === 0 ? at + 1 : at;
  return edits.slice(from, from + count);
}

function* changesOf(layer: Layer): Generator<Change> {
  for (const [series, edits] of layer)
    for (const { time, id, value } of edits) yield [[SERIES, series, time, id], value];
}

export function storedHeads(table: Table): Heads {
  return {
    *all(name: HeadTable) {
      for (const { key, value } of scan(table, { prefix: [HEADS, name] }))
        yield { name: key[2] as string, value: value.toString() };
    },
    get: (name, head) => table.get([HEADS, name, head])?.toString(),
  };
}

import { emptyTally } from "../../aggregates/tally.ts";
import { gatherer } from "../../compile/measures.ts";
import type { RuleCompiler } from "../../compile/rule-compiler.ts";
import type { Emitter, Rule, SpecPath } from "../../compile/rule.ts";
import { pathsOf } from "../../expression/parse.ts";
import type { Binder, Getter, Path, Tree } from "../../expression/tree.ts";
import { compilePanes, type Panes } from "../../time/panes.ts";
import type { Mark } from "./marks.ts";
import { talliesBy, type WindowMeasure, type WindowPart, type WindowTerms } from "./parts.ts";
import { rowBinder, type RowScope } from "./row-scope.ts";
import { FIXED, isReliable, type Trend, trendOf, type TrendOfName } from "./trend.ts";

/** Any year will do, and this many steps of a window show whether another's fit into them. */
const TRIED_FROM_MS = Date.UTC(2024, 0, 1);
const TRIED_PANES = 100;

/** A row on its way to the window that is over it. */
export interface InnerRow extends RowScope, Pick<WindowPart, "cab" | "isLastEmpty"> {
  id: string;
  end: number;
  isOpen: boolean;
}

/** How a window and the one over it reach each other. */
export interface Nesting {
  /** Of the values of its rows, by name. */
  trends: ReadonlyMap<string, Trend>;
  takeRow: ((row: InnerRow, out: Emitter) => void) | undefined;
}

export const trendInRow =
  (trends: ReadonlyMap<string, Trend> | undefined): TrendOfName =>
  (path) =>
    trends?.get(path.join(".")) ?? FIXED;

/** Reports what a window cannot have if it is over another. */
export function checkNesting(compiler: RuleCompiler, inner: Rule, panes: Panes): void {
  const { rule, context } = compiler;
  const window = inner.spec.window as { size: string; every?: string };
  const innerPanes = compilePanes(window, context.zone);
  let pane = panes.at(TRIED_FROM_MS);
  if (innerPanes.windows(innerPanes.at(pane.start)).length > 1)
    return context.problem(["over"], `The inner window slides, so its rows overlap. Take its "every" away.`);
  for (let tried = 0; tried < TRIED_PANES; tried++, pane = panes.at(pane.end)) {
    if (innerPanes.at(pane.start).start === pane.start) continue;
    const { size, every } = rule.spec.window as typeof window;
    const outer = every === undefined ? size : `${size} every ${every}`;
    return context.problem(
      ["window"],
      `Rows of ${window.size} do not nest in ${outer}: some would lie across its edges.`,
    );
  }
}

/** An inner row also has its `start`, unless one of its values has that name. */
function innerRowBinder(texts: readonly string[], values: readonly string[]): Binder<RowScope> {
  if ([...values, ...texts].includes("start")) return rowBinder(texts, values);
  const binder = rowBinder(texts, [...values, "start"]);
  const isStart = (path: Path): boolean => path.join(".") === "start";
  return {
    typeOf: (path) => (isStart(path) ? "time" : "any"),
    path: (path) => (isStart(path) ? (row) => row.start : binder.path(path)),
  };
}

/** Makes a part of each row of the inner window. It has the row's id, so a revised row replaces it. */
export function rowTaker(terms: WindowTerms, inner: Rule): Nesting["takeRow"] {
  const { compiler, panes, grouping, measures, watched } = terms;
  const { groupBy = [] } = inner.window ?? {};
  const trends = inner.nesting?.trends ?? new Map<string, Trend>();
  const binder = innerRowBinder(groupBy, [...trends.keys()]);
  const read = (at: SpecPath, tree = compiler.tree(at)): Getter<RowScope> | undefined =>
    tree && compiler.compile(at, tree, binder);
  const groupOf = grouping.reader<RowScope>((at, tree) => {
    const [value] = (tree ? pathsOf(tree) : []).map((path) => path.join(".")).filter((name) => trends.has(name));
    if (value !== undefined)
      compiler.context.problem(at, `Rows cannot be grouped by their value "${value}". Count them with a condition.`);
    return compiler.compile(at, tree, binder);
  });
  const filter = read(["where"]);
  const gathers = measures.map(({ fn, perDevice, at, valuesAt }) =>
    gatherer(
      perDevice ?? fn,
      valuesAt.flatMap((each) => read(each) ?? []),
      read([...at, "where"]),
    ),
  );

  const trend = (tree: Tree | undefined): Trend => (tree ? trendOf(tree, trendInRow(trends)) : FIXED);
  /** Whether what an open row gives an aggregate now is sure to be in it when the row closes. */
  const isSure = ({ fn, perDevice, at, valuesAt }: WindowMeasure): boolean =>
    [["where"], [...at, "where"]].every((each) => isReliable("count", trend(compiler.tree(each)))) &&
    valuesAt.every((each) => isReliable(perDevice ?? fn, trend(compiler.tree(each))));
  const atOnce = watched.filter((measure) => compiler.rule.spec.early === true || isSure(measure));
  const atClose = watched.filter((measure) => !atOnce.includes(measure));

  return (row, out) => {
    const { id, start, end, key, cab, isLastEmpty } = row;
    if ((filter && filter(row) !== true) || !compiler.scheduled(start)) return;
    const tallies = gathers.map((gather) => {
      const tally = emptyTally();
      gather(tally, row, start);
      return tally;
    });
    const part: WindowPart = {
      device: typeof key.device === "string" ? key.device : null,
      end: panes.at(start).end,
      tallies: talliesBy("slot", measures, tallies),
      ...(cab !== undefined && { cab }),
      ...(isLastEmpty && { isLastEmpty }),
    };
    const markOf = (ms: number, some: WindowMeasure[]): Mark[] => {
      const taken = Object.entries(part.tallies).filter(([name]) => some.some(({ slot }) => slot === name));
      return taken.length > 0 ? [[ms, Object.fromEntries(taken)]] : [];
    };
    if (watched.length > 0) part.marks = [...markOf(start, atOnce), ...(row.isOpen ? [] : markOf(end, atClose))];
    out.part(compiler.rule, groupOf(row), start, id, part);
  };
}

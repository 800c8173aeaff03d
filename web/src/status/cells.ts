/** The grid's cells, and selections of them. They go by names, and so outlast a refresh that moves them. */
import type { Schemas } from "../api/client";

export type Grid = Schemas["StatusGrid"];
export type Row = Schemas["StatusRow"];
export type Column = Schemas["StatusColumn"];
export type State = Schemas["SlotState"];
export type Place = [row: number, column: number];
/** A row's key and a column's start. */
export type CellName = [row: string, column: string];
/** By row, the columns. */
export type Selection = ReadonlyMap<string, ReadonlySet<string>>;

export const NOTHING: Selection = new Map();
const WRONG: string[] = ["failed", "missing", "owed", "stale"] satisfies State[];

export const isWrong = (state: string) => WRONG.includes(state);
export const keyOf = (row: Row) => `${row.trigger_id ?? 0} ${row.pipeline}`;
export const titleOf = (row: Row) => `${row.pipeline}/${row.trigger ?? "other runs"}`;

export function labelOf({ start }: Column, { by }: Pick<Grid, "by">): string {
  return by === "day" ? start.slice(0, 10) : `${start.slice(0, 10)} ${start.slice(11, 16)}`;
}

export function nameAt({ rows, columns }: Grid, [row, column]: Place): CellName {
  return [keyOf(rows[row] as Row), (columns[column] as Column).start];
}

export function placeOf({ rows, columns }: Grid, name: CellName | undefined): Place | undefined {
  const row = rows.findIndex((each) => keyOf(each) === name?.[0]);
  const column = columns.findIndex(({ start }) => start === name?.[1]);
  return row >= 0 && column >= 0 ? [row, column] : undefined;
}

/** With the block that has those two corners, or without it. */
export function withBlock(base: Selection, grid: Grid, one: Place, other: Place, isIn = true): Selection {
  const within = <Item>(items: Item[], axis: 0 | 1) =>
    items.slice(Math.min(one[axis], other[axis]), Math.max(one[axis], other[axis]) + 1);
  const [selection, columns] = [new Map(base), within(grid.columns, 1)];
  for (const key of within(grid.rows, 0).map(keyOf)) {
    const starts = new Set(base.get(key));
    for (const { start } of columns) isIn ? starts.add(start) : starts.delete(start);
    selection.set(key, starts);
  }
  return selection;
}

/** Each stretch of selected cells in a row that is shown, and how many cells hold a wrong slot. */
export function stretchesOf({ rows, columns }: Grid, selection: Selection) {
  const stretches: { pipeline: string; trigger_id: number; start: string; end: string }[] = [];
  let [cells, wrong] = [0, 0];
  for (const row of rows) {
    const starts = selection.get(keyOf(row));
    let open: (typeof stretches)[number] | undefined;
    for (const [index, { start, end }] of starts ? columns.entries() : []) {
      if (!starts?.has(start)) {
        open = undefined;
        continue;
      }
      if (open) open.end = end;
      else {
        open = { pipeline: row.pipeline, trigger_id: row.trigger_id ?? 0, start, end };
        stretches.push(open);
      }
      cells += 1;
      wrong += Number(isWrong(row.cells[index]?.state ?? ""));
    }
  }
  return { stretches, cells, wrong };
}

import { Button, Group, Table, type TableTrProps, Text } from "@mantine/core";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { type Key, type ReactNode, useDeferredValue } from "react";
import { PAGE_SIZE } from "../api/client";
import type { Paged } from "../api/queries";
import { useRemembered } from "../lib/remembered";
import classes from "./components.module.css";
import { Loaded } from "./states";

export interface Column<Row> {
  title: string;
  /** Shown in place of the title. */
  header?: ReactNode;
  cell: (row: Row) => ReactNode;
  width?: number | string;
  align?: "right" | "center";
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rowKey: (row: Row) => Key;
  className?: string;
  rowProps?: (row: Row) => TableTrProps;
  leastRowHeight?: number;
  empty: ReactNode;
}

export function DataTable<Row>({
  label,
  columns,
  rows,
  rowKey,
  rowProps,
  className = "",
  leastRowHeight = 33,
  empty,
}: Props<Row> & { rows: Row[] }) {
  // What fills the window is drawn first, and the rest a moment later.
  const most = useDeferredValue(Number.POSITIVE_INFINITY, Math.ceil(window.innerHeight / leastRowHeight));
  if (rows.length === 0) return <div className={classes.frame}>{empty}</div>;
  return (
    <div className={classes.frame}>
      <Table aria-label={label} className={`${classes.table} ${className}`}>
        <Table.Thead>
          <Table.Tr>
            {columns.map(({ title, header, width, align }) => (
              <Table.Th key={title} scope="col" style={{ width, textAlign: align }}>
                {header ?? title}
              </Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {rows.slice(0, most).map((row) => (
            <Table.Tr key={rowKey(row)} {...rowProps?.(row)}>
              {columns.map(({ title, cell, align }) => (
                <td key={title} style={{ textAlign: align }}>
                  {cell(row)}
                </td>
              ))}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </div>
  );
}

export function PagedTable<Row>({ paged, ...table }: Props<Row> & { paged: Paged<Row> }) {
  return (
    <>
      <Loaded query={paged.query}>{(page) => <DataTable {...table} rows={page.items} />}</Loaded>
      <Pager paged={paged} />
    </>
  );
}

/** Pages of a list that is already here. A new `filter` goes back to the first. With a `name`, Back does not. */
export function usePagesOf<Row>(all: Row[], filter: string, name?: string) {
  const [turned, turnTo] = useRemembered(name, { filter, page: 0 });
  const page = turned.filter === filter && turned.page * PAGE_SIZE < all.length ? turned.page : 0;
  const turn = (to: number) =>
    to >= 0 && to * PAGE_SIZE < all.length ? () => turnTo({ filter, page: to }) : undefined;
  return {
    rows: all.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE),
    paged: { pageNumber: page + 1, previous: turn(page - 1), next: turn(page + 1) },
  };
}

export function Pager({ paged }: { paged: Pick<Paged<unknown>, "next" | "previous" | "pageNumber"> }) {
  if (!paged.next && !paged.previous) return null;
  return (
    <Group justify="flex-end" gap="xs" mt="xs">
      <Text size="xs" c="dimmed">
        Page {paged.pageNumber}
      </Text>
      <Button
        variant="default"
        disabled={!paged.previous}
        onClick={paged.previous}
        leftSection={<ChevronLeft size={14} />}
      >
        Previous
      </Button>
      <Button
        variant="default"
        disabled={!paged.next}
        onClick={paged.next}
        rightSection={<ChevronRight size={14} />}
      >
        Next
      </Button>
    </Group>
  );
}

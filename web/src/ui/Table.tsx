import { Fragment, type ReactNode, useState } from "react";
import type { Pages } from "../api/gateway";
import { Button } from "./Button";
import { digits } from "./format";
import { Loaded } from "./states";

const ROWS_AT_ONCE = 50;

export interface Column<Row> {
  title: string;
  cell: (row: Row) => ReactNode;
  /** `fill` takes the spare width and cuts long text; the title of `controls` is for screen readers only. */
  look?: "number" | "fill" | "controls";
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf: (row: Row) => string;
  /** What to show across the table under a row. */
  detail?: (row: Row) => ReactNode;
}

export function Table<Row>({ label, columns, rows, keyOf, detail }: Props<Row>) {
  return (
    <div className="table">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map(({ title, look }) => (
              <th key={title} scope="col" className={look}>
                <span className={look === "controls" ? "unseen" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => {
            const more = detail?.(row);
            return (
              <Fragment key={keyOf(row)}>
                <tr>
                  {columns.map(({ title, look, cell }) => (
                    <td key={title} className={look}>
                      {cell(row)}
                    </td>
                  ))}
                </tr>
                {more && (
                  <tr className="detail">
                    <td colSpan={columns.length}>{more}</td>
                  </tr>
                )}
              </Fragment>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

/** A table that draws only its first rows until the user asks for more. */
export function LongTable<Row>({ rows, ...rest }: Props<Row>) {
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  return (
    <>
      <Table rows={rows.slice(0, shown)} {...rest} />
      {rows.length > shown && (
        <div className="more">
          {digits(shown)} of {digits(rows.length)}
          <Button onClick={() => setShown(shown + ROWS_AT_ONCE)}>Show more</Button>
        </div>
      )}
    </>
  );
}

interface PagedProps<Row> {
  pages: Pages<Row>;
  empty: ReactNode;
  children: (rows: Row[]) => ReactNode;
}

export function Paged<Row>({ pages, empty, children }: PagedProps<Row>) {
  const { busy, more } = pages;
  return (
    <Loaded query={pages}>
      {(rows) => (
        <>
          {rows.length > 0 ? children(rows) : !busy && empty}
          {more && (
            <div className="more">{busy ? "Searching…" : <Button onClick={more}>Show more</Button>}</div>
          )}
        </>
      )}
    </Loaded>
  );
}

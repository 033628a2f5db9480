export interface Page<Row> {
  rows: Row[];
  /** The marker of the next page. OpenStack offers one whenever a page is full. */
  next: string | undefined;
}

interface PageQuery<Row> {
  marker: string | null;
  limit: number;
  newestFirst: boolean;
  where: (row: Row) => boolean;
}

/** Rows in order of creation, with lookup by ID and paging from a marker in constant time. */
export class Table<Row extends { readonly id: string }> {
  private readonly rows: (Row | undefined)[] = [];
  private readonly positions = new Map<string, number>();

  add(row: Row): void {
    this.remove(row.id);
    this.positions.set(row.id, this.rows.push(row) - 1);
  }

  /** IDs are UUIDs, which OpenStack's databases compare without regard to case. */
  get(id: string): Row | undefined {
    return this.rows[this.positions.get(id.toLowerCase()) ?? -1];
  }

  remove(id: string): void {
    const position = this.positions.get(id);
    if (position !== undefined) this.rows[position] = undefined;
    this.positions.delete(id);
  }

  all(): Row[] {
    return this.rows.filter((row) => row !== undefined);
  }

  /** Undefined if the marker is unknown. */
  page({ marker, limit, newestFirst, where }: PageQuery<Row>): Page<Row> | undefined {
    const beforeFirst = newestFirst ? this.rows.length : -1;
    const start = marker === null ? beforeFirst : this.positions.get(marker.toLowerCase());
    if (start === undefined) return undefined;
    const step = newestFirst ? -1 : 1;
    const rows: Row[] = [];
    for (let at = start + step; at >= 0 && at < this.rows.length && rows.length < limit; at += step) {
      const row = this.rows[at];
      if (row && where(row)) rows.push(row);
    }
    return { rows, next: rows.length === limit ? rows.at(-1)?.id : undefined };
  }
}

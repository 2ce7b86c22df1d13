// Long lists are returned a page at a time.
import * as v from "valibot";
import type { Param, Tx } from "../store/store.ts";
import { positive } from "./schemas.ts";

export interface Page<Item> {
  items: Item[];
  more: boolean;
}

/** `max_chars` bounds the list as JSON, for clients that cut long replies without saying so. */
export const pageInputs = { limit: v.optional(positive, 1000), max_chars: v.optional(positive) };

/** The leading items that fit in `maxChars` of JSON, and always the first. */
export function fitItems<Item>(items: Item[], maxChars = Infinity): Page<Item> {
  if (maxChars === Infinity) return { items, more: false };
  let size = 1;
  const over = items.findIndex((item, index) =>
    (size += JSON.stringify(item).length + 1) > maxChars && index > 0
  );
  return over < 0 ? { items, more: false } : { items: items.slice(0, over), more: true };
}

export async function readPage<Row, Item>(
  tx: Tx,
  [sql, ...params]: [string, ...Param[]],
  { limit, max_chars }: { limit: number; max_chars?: number },
  present: (row: Row) => Item,
): Promise<Page<Item>> {
  const rows = await tx.all<Row>(`${sql} LIMIT ?`, ...params, limit + 1);
  const page = fitItems(rows.slice(0, limit).map(present), max_chars);
  return { items: page.items, more: page.more || rows.length > limit };
}

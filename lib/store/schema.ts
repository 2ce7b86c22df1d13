import type { Migration } from "./migrations/migration.ts";

/** Format N is the first N migrations. A released migration never changes: add another. */
export const MIGRATIONS: readonly Migration[] = [
  async (tx, dialect) => (await import("./migrations/format-1.ts")).format1(tx, dialect),
  async (tx, dialect) => (await import("./migrations/format-2.ts")).format2(tx, dialect),
];

import { BusError } from "../base/errors.ts";
import type { Dialect } from "./migrations/migration.ts";
import { MIGRATIONS } from "./schema.ts";
import type { Store, Tx } from "./store.ts";

/** The stored format, read without writing so that a refused database stays untouched. */
export async function checkFormat(tx: Tx, label: string, dialect: Dialect, migrations = MIGRATIONS) {
  const format = await dialect.readFormat(tx);
  refuseNewerFormat(label, format, migrations.length);
  return format;
}

/** Asked in every transaction, since a newer iab may upgrade a bus that this process has open. */
export function refuseNewerFormat(label: string, format: number, known: number): void {
  if (format <= known) return;
  throw new BusError(
    "storage",
    `${label} has format ${format}, and this iab knows formats up to ${known}. ` +
      "It was left untouched. Upgrade iab, and restart what is running.",
  );
}

/** Reads the format again under the write lock, since other processes may be starting at the same moment. */
export function migrate(store: Store, dialect: Dialect, migrations = MIGRATIONS): Promise<void> {
  return store.write(async (tx) => {
    const format = await checkFormat(tx, store.label, dialect, migrations);
    if (format === migrations.length) return;
    for (const migration of migrations.slice(format)) await migration(tx, dialect);
    await dialect.writeFormat(tx, migrations.length);
  });
}

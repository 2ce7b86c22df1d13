import { rmSync } from "node:fs";
import { BusError } from "../base/errors.ts";
import type { Dialect, Migration } from "./migrations/migration.ts";
import { MIGRATIONS } from "./schema.ts";
import type { Store, StoreOptions, Tx } from "./store.ts";

export interface MigrateOptions extends StoreOptions {
  migrations?: readonly Migration[];
}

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
    "newer_format",
    `${label} has format ${format}, and this iab knows formats up to ${known}. ` +
      "It was left untouched. Upgrade iab, and restart what is running.",
  );
}

/**
 * Creates the tables, or upgrades them. All of it happens under the write lock: of several processes that start
 * at once only the first backs up and migrates, and no run can begin after `beforeUpgrade` has looked for runs.
 * `backUp` returns the path of its copy.
 */
export async function migrate(
  store: Store,
  dialect: Dialect,
  options: MigrateOptions,
  backUp?: (format: number) => string,
) {
  const { migrations = MIGRATIONS, beforeUpgrade, afterUpgrade } = options;
  const [bus, to] = [store.label, migrations.length];
  const upgraded = await store.write(async (tx) => {
    const from = await checkFormat(tx, bus, dialect, migrations);
    if (from === to) return undefined;
    if (from > 0) await beforeUpgrade?.(tx, { bus, from, to });
    const backup = from > 0 ? backUp?.(from) : undefined;
    try {
      for (const migration of migrations.slice(from)) await migration(tx, dialect);
      await dialect.writeFormat(tx, to);
    } catch (error) {
      // The bus is unchanged, and each further try would leave another backup.
      if (backup) rmSync(backup, { force: true });
      throw error;
    }
    if (from === 0) return undefined;
    // Processes of an older iab that are waiting learn of it at once.
    tx.ring();
    return { from, backup };
  });
  if (upgraded) await afterUpgrade?.({ bus, from: upgraded.from, to }, upgraded.backup);
}

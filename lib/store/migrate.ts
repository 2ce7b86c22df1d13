import { BusError } from "../base/errors.ts";
import { MIGRATIONS } from "./schema.ts";
import type { Store, Tx } from "./store.ts";

/** What differs between engines when a bus is created or upgraded. */
export interface Dialect {
  types: Record<"ID" | "ROW" | "INT" | "NAME", string>;
  /** The stored format: 0 for an empty database. Throws for one that is not a bus. */
  readFormat(tx: Tx): Promise<number>;
  writeFormat(tx: Tx, format: number): Promise<void>;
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
    for (const statement of migrations.slice(format).flatMap((migration) => migration.split(";\n"))) {
      await tx.run(statement.replace(/\{(ID|ROW|INT|NAME)\}/g, (_, type: "ID") => dialect.types[type]));
    }
    await dialect.writeFormat(tx, migrations.length);
  });
}

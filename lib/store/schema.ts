import { format1 } from "./migrations/format-1.ts";
import { format2 } from "./migrations/format-2.ts";
import { format3 } from "./migrations/format-3.ts";
import type { Migration } from "./migrations/migration.ts";

/** Format N is the first N migrations. A released migration never changes: add another. */
export const MIGRATIONS: readonly Migration[] = [format1, format2, format3];

import { createHash } from "node:crypto";
import { runStatements } from "../../lib/store/migrations/migration.ts";
import { MIGRATIONS } from "../../lib/store/schema.ts";

/** The migrations of a later version, whose last one runs these statements. */
export function withLaterFormat(...statements) {
  return [...MIGRATIONS, (tx, dialect) => runStatements(tx, dialect, statements)];
}

/** A hash of the statements that a migration runs, with the engines' types left as placeholders. */
export async function fingerprintOf(migration) {
  const statements = [];
  await migration({ run: (sql) => statements.push(sql) }, {
    types: new Proxy({}, { get: (_, type) => `{${type}}` }),
  });
  return createHash("sha256").update(statements.join(";\n")).digest("hex");
}

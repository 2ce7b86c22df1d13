import { readFileSync } from "node:fs";
import * as v from "valibot";
import { BusError, messageOf } from "../base/errors.ts";

/** A JSON file that the command `madeBy` wrote. */
export function readSavedFile<Schema extends v.GenericSchema>(path: string, schema: Schema, madeBy: string) {
  try {
    return v.parse(schema, JSON.parse(readFileSync(path, "utf8")));
  } catch (error) {
    // A parser's message may quote the file, which holds secrets.
    const isDamaged = error instanceof SyntaxError || v.isValiError(error);
    const cause = isDamaged ? "is damaged" : `cannot be read (${messageOf(error)})`;
    throw new BusError("storage", `${path} ${cause}. Restore it, or remove it and repeat: iab ${madeBy}`);
  }
}

import * as v from "valibot";
import { BusError } from "../base/errors.ts";

export function validate<Schema extends v.GenericSchema>(
  schema: Schema,
  input: unknown,
): v.InferOutput<Schema> {
  const parsed = v.safeParse(schema, input, { abortEarly: true });
  if (parsed.success) return parsed.output;
  const [issue] = parsed.issues;
  const field = v.getDotPath(issue) ?? "the input";
  const isBadOption = typeof issue.input === "number" || issue.type === "picklist";
  const problem = issue.input === undefined ? "is missing" : issue.message;
  throw new BusError(isBadOption ? "usage" : "invalid", `${field} ${problem}.`);
}

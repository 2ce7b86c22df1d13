// Chooses between the two forms of a reply: a view for a person at a terminal, and JSON for a program.
import { isTerminal, STDOUT } from "../output.ts";
import { type Canvas, canvasFor, draw, type Line } from "./screen.ts";

export function isForPeople(json: boolean): boolean {
  return !json && isTerminal(STDOUT);
}

/** Draws `value` for a person, or else returns it to be printed as JSON. */
export function present<Value>(
  value: Value,
  view: (value: Value, canvas: Canvas) => Line[],
  { json, program }: { json: boolean; program: string },
): Value | undefined {
  if (!isForPeople(json)) return value;
  draw(view(value, canvasFor(program)));
}

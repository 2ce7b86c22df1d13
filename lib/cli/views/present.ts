import { isTerminal, STDOUT } from "../output.ts";
import type { Canvas } from "./lists.ts";
import type { Line } from "./screen.ts";

export function isForPeople(json: boolean): boolean {
  return !json && isTerminal(STDOUT);
}

/** Draws for a person, or else returns `value` to be printed as JSON. */
export async function present<Value>(
  { json, program }: { json: boolean; program: string },
  value: Value,
  view: (views: typeof import("./views.ts"), canvas: Canvas) => Line[],
): Promise<Value | undefined> {
  if (!isForPeople(json)) return value;
  const views = await import("./views.ts");
  views.draw(view(views, { now: Date.now(), width: views.screenWidth(), program }));
}

// `plan run --ui` and `do --ui`.
import { BusError } from "../../../base/errors.ts";
import { aborted } from "../../../base/time.ts";
import type { PlanSource } from "../../../plans/folder.ts";
import { type PageServer, servePage } from "../../../ui/server.ts";
import type { Invocation } from "../../invocation.ts";
import { say, sayJson, sayOnStderr } from "../../output.ts";
import { type RunOptions, runPlan } from "./run.ts";

/** Runs a plan with its web page, which stays up afterwards, since a plan stops just when it needs a person. */
export async function runPlanWithPage(invocation: Invocation, source: PlanSource, options: RunOptions) {
  if (options.detach) {
    throw new BusError(
      "usage",
      `--ui ends with this command. After --detach, use: ${invocation.program} ui --actions`,
    );
  }
  const tell = options.json ? sayOnStderr : say;
  const ending = invocation.signal("SIGINT", "SIGTERM", "SIGHUP");
  let shown: { page: PageServer; name: string } | undefined;
  try {
    const report = await runPlan(invocation, source, {
      ...options,
      async onPushed(session, name) {
        shown = { page: await servePage(session, { actions: true }), name };
        tell(`The page is at ${shown.page.url}#${new URLSearchParams({ plan: name })}`);
      },
    });
    if (report) sayJson(report);
    if (!shown || ending.aborted) return;
    tell("The page stays up until Ctrl-C.");
    await aborted(ending);
    const { state } = await invocation.call("showPlan", { name: shown.name });
    invocation.exitCode = state === "done" ? 0 : 1;
  } finally {
    await shown?.page.close();
  }
}

import * as words from "../../../status/wording/display.ts";
import type { Overview } from "../../../status/wording/display.ts";
import type { Snapshot } from "../../updates.ts";
import { type Child, html } from "../dom.ts";
export function pageHeader(snapshot: Snapshot | undefined, stale: string | undefined): Child {
  const [tone, state] = stale
    ? ["failed", "Not live"]
    : snapshot
    ? ["done", "Live"]
    : ["waiting", "Connecting"];
  return html(
    "header",
    {},
    html("h1", {}, html("img", { src: "icon.svg", alt: "" }), "iab"),
    html("div", { id: "summary" }, snapshot && summary(snapshot)),
    html(`p.light.${tone}`, { id: "link", role: "status" }, state),
  );
}

export function staleBanner(stale: string | undefined): Child {
  return stale && html("p.banner", {}, stale);
}

export function counts(queue: Overview["totals"]): Child {
  const filled = Object.entries(queue).filter(([, amount]) => amount > 0);
  const parts = filled.map(([state, amount]) =>
    html(`span.${state}`, {}, html("b", {}, words.count(amount)), ` ${state}`)
  );
  return parts.length > 0 && html("span.counts", {}, parts);
}

/** A plan has its own words for its tasks' states, so the totals are left out where they would only be those. */
function summary({ overview, plans }: Snapshot): Child {
  const hasOtherTasks = plans.length === 0 ||
    overview.agents.some(({ queue }) => Object.values(queue).some(Boolean));
  const tone = overview.paused ? "paused" : overview.supervisors.length > 0 ? "done" : "asleep";
  return [
    html(`span.light.${tone}`, {}, words.supervision(overview)),
    hasOtherTasks && counts(overview.totals),
  ];
}

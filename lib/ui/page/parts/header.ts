import * as words from "../../../reply/display.ts";
import type { Overview } from "../../../reply/display.ts";
import { type Child, html } from "../dom.ts";
export function pageHeader(overview: Overview | undefined, stale: string | undefined): Child {
  const [tone, state] = stale
    ? ["failed", "Not live"]
    : overview
    ? ["done", "Live"]
    : ["waiting", "Connecting"];
  return html(
    "header",
    {},
    html("h1", {}, html("img", { src: "icon.svg", alt: "" }), "iab"),
    html("div", { id: "summary" }, overview && summary(overview)),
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

function summary(overview: Overview): Child {
  const tone = overview.paused ? "paused" : overview.supervisors.length > 0 ? "done" : "asleep";
  return [html(`span.light.${tone}`, {}, words.supervision(overview)), counts(overview.totals)];
}

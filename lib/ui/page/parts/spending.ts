import { useState } from "preact/hooks";
import { plural } from "../../../base/words.ts";
import * as words from "../../../status/wording/display.ts";
import type { Budget } from "../../../status/wording/display.ts";
import type { ReplyOf } from "../../../bus/operations.ts";
import { usePage } from "../context.ts";
import { type Child, html, note, section, select } from "../dom.ts";
import { useRead, whenRead } from "../requests.ts";
import { SPANS } from "../times.ts";
export function Spending(): Child {
  const { overview, now } = usePage();
  const [since, setSince] = useState("86400");
  // An open run's cost grows with no event in the journal.
  const version = [overview.seq, ...overview.agents.map(({ run }) => run?.cost_usd)].join();
  const costs = useRead("costs", { since }, version);
  // Instances that share a cap report the same account.
  const caps = [...new Map(overview.agents.map(({ budget }) => [budget.account, budget])).values()]
    .filter((budget) => budget.cap_usd !== null);
  return section(
    "spending",
    "Spending",
    select("Time summed", since, SPANS, setSince),
    whenRead(costs, (found) => found ? spanCosts(found) : note("The hub is too old to sum a span.")),
    caps.length > 0 && [html("h3", {}, "Caps"), html("ul.rows", {}, caps.map((cap) => capRow(cap, now)))],
  );
}

function spanCosts(costs: ReplyOf<"costs">): Child {
  if (costs.agents.length === 0) return note("Nothing ran, and no cost was reported.");
  const rows = costs.agents.map((spent) =>
    html(
      "li",
      {},
      html("span.grows", {}, spent.agent),
      spent.runs > 0 && html("span.dim", {}, plural(spent.runs, "run")),
      html("span.cost", {}, words.costText(spent)),
    )
  );
  const caveats = words.costCaveats(costs);
  return [
    html("p.total", {}, words.costText(costs)),
    caveats.length > 0 && note(caveats.join(" ")),
    html("ul.rows", {}, rows),
  ];
}

function capRow(budget: Budget, now: number): Child {
  const { account, spent_usd, cap_usd, period, renews_at, at_cap } = budget;
  const remarks = [
    { total: "in all", day: "today (UTC)", month: "this month (UTC)" }[period],
    renews_at && `renews ${words.relative(renews_at, now)}`,
  ];
  return html(
    "li",
    {},
    html("span.grows", {}, account, " ", html("span.dim", {}, remarks.filter(Boolean).join(" · "))),
    words.spending(budget),
    html(`progress.${at_cap ? "failed" : "claimed"}`, {
      max: cap_usd,
      value: spent_usd ?? 0,
      "aria-label": `${account}: ${words.spending(budget)}`,
    }),
  );
}

// What the agents cost in a chosen time range, and how near they are to their caps.
import { useState } from "preact/hooks";
import { plural } from "../../../base/words.ts";
import * as words from "../../../status/wording/display.ts";
import type { Answers } from "../../reads/reads.ts";
import { usePage } from "../connection.ts";
import { useRead, whenRead } from "../requests.tsx";
import { RANGES } from "../times.ts";
import { Section, Select } from "../widgets/elements.tsx";

const PERIODS = { total: "in all", day: "today (UTC)", month: "this month (UTC)" };

export function Spending() {
  const { overview } = usePage();
  const [since, setSince] = useState("86400");
  // A running agent's cost grows without changing `seq`.
  const version = [overview.seq, ...overview.agents.map(({ run }) => run?.cost_usd)].join();
  const costs = useRead("costs", { since }, version);
  // Agents that share a cap have the same account, which is listed once.
  const accounts = new Map(overview.agents.map(({ budget }) => [budget.account, budget]));
  const capped = [...accounts.values()].filter((budget) => budget.cap_usd !== null);
  const caps = capped.map((budget) => <Cap budget={budget} key={budget.account} />);
  const range = <Select label="Time summed" value={since} options={RANGES} onChoose={setSince} />;
  return (
    <Section id="spending" title="Spending" control={range}>
      {whenRead(costs, (found) => <Costs costs={found} />)}
      {caps.length > 0 && <h3>Caps</h3>}
      {caps.length > 0 && <ul class="rows">{caps}</ul>}
    </Section>
  );
}

function Costs({ costs }: { costs: Answers["costs"] }) {
  if (costs.agents.length === 0) return <p class="dim">Nothing ran, and no cost was reported.</p>;
  const rows = costs.agents.map((spent) => (
    <li key={spent.agent}>
      <span class="grows">{spent.agent}</span>
      {spent.runs > 0 && <span class="dim">{plural(spent.runs, "run")}</span>}
      <span class="cost">{words.costText(spent)}</span>
    </li>
  ));
  return (
    <>
      <p class="total">{words.costText(costs)}</p>
      <p class="dim">{words.costCaveats(costs).join(" ")}</p>
      <ul class="rows">{rows}</ul>
    </>
  );
}

function Cap({ budget }: { budget: words.Budget }) {
  const { now } = usePage();
  const { account, spent_usd, cap_usd, period, renews_at, at_cap } = budget;
  const renewal = renews_at && ` · renews ${words.relative(renews_at, now)}`;
  const label = `${account}: ${words.spending(budget)}`;
  const tone = at_cap ? "failed" : "claimed";
  return (
    <li>
      <span class="grows">
        {account} <span class="dim">{PERIODS[period]}{renewal}</span>
      </span>
      {words.spending(budget)}
      <progress class={tone} max={cap_usd!} value={spent_usd ?? 0} aria-label={label} />
    </li>
  );
}

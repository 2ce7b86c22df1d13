import { h } from "preact";
import * as words from "../../../status/wording/display.ts";
import type { AgentView } from "../../../status/wording/display.ts";
import { hrefOf, taskLink } from "../address.ts";
import { usePage } from "../context.ts";
import { type Child, html, note, section } from "../dom.ts";
import { MutationButton } from "../widgets/mutations.ts";
import { counts } from "./header.ts";
export function Agents(): Child {
  const { overview: { agents, paused }, now } = usePage();
  if (agents.length === 0) return section("agents", "Agents", null, note("No agent is known yet."));
  const name = paused ? "Resume all" : "Pause all";
  const control = h(MutationButton, {
    name,
    key: name,
    mutation: { call: paused ? "resume" : "pause", input: {} },
  });
  return section(
    "agents",
    "Agents",
    control,
    html("ul.cards", {}, agents.map((agent) => agentCard(agent, now))),
  );
}

function agentCard(view: AgentView, now: number): Child {
  const { agent, run, holding } = view;
  const presence = words.presenceWord(view);
  const seen = view.status === "asleep" && `seen ${words.relative(view.last_seen, now)}`;
  const remarks = [view.model, seen, ...words.doings(view, now)].filter(Boolean);
  const isHeld = view.paused || view.backoff_until || view.limit;
  const name = isHeld ? "Resume" : "Pause";
  return html(
    "li",
    { key: agent },
    html("div.heading", {}, html("h3", {}, agent), html(`span.light.${presence}`, {}, presence)),
    html("p", {}, counts(view.queue)),
    holding.map((claim) =>
      html(
        "p",
        { key: claim.task_id },
        taskLink(claim.task_id),
        " ",
        // A plan counts rounds, and not attempts.
        claim.task_id !== run?.task_id && html("span.dim", {}, words.leaseOf(claim, now)),
      )
    ),
    remarks.length > 0 && note(remarks.join(" · ")),
    html(
      "div.controls",
      {},
      run && html("a.button", { href: hrefOf({ run: run.id }) }, "Transcript"),
      h(MutationButton, {
        name,
        key: name,
        mutation: { call: isHeld ? "resume" : "pause", input: { agent } },
      }),
      run && h(MutationButton, {
        name: "Stop",
        mutation: { call: "stop", input: { agent } },
        question: `Stop ${agent}'s runs, and pause it?`,
      }),
    ),
  );
}

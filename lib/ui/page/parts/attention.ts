// "Needs you". The items of the plan that is in view are shown with that plan.
import { h } from "preact";
import * as words from "../../../status/wording/display.ts";
import type { Overview } from "../../../status/wording/display.ts";
import { hrefOf } from "../address.ts";
import { type PageState, usePage } from "../context.ts";
import { badge, type Child, html, note, section } from "../dom.ts";
import { ago } from "../times.ts";
import { actionControl } from "../widgets/action.ts";
import { commandBox, CopyButton } from "../widgets/copy.ts";

type Item = Overview["attention"][number];

export function Attention({ planInView }: { planInView: string | undefined }): Child {
  const page = usePage();
  const items = page.overview.attention.filter((item) => !planInView || planOfItem(item) !== planInView);
  if (items.length > 0) return section("attention", "Needs you", null, concernList(items, page));
  if (planInView) return null;
  const steps = words.firstSteps(page.overview, page.program).map(([command, what]) =>
    html("li", {}, commandBox(command), html("span.dim", {}, what))
  );
  const body = steps.length === 0
    ? note("Nothing needs you.")
    : [note("This bus has no tasks yet. To begin:"), html("ul.rows", {}, steps)];
  return section("attention", "Needs you", null, body);
}

export function planOfItem(item: Item): string | undefined {
  return item.cause === "plan" ? item.facts.plan : undefined;
}

export function concernList(items: Item[], { now, mayAct }: PageState): Child {
  const rows = items.map((item) => {
    const { kind, task_id, agent, since, next, action } = item;
    // A hub of the first release sends only the command.
    const control = action && actionControl(action, mayAct, planOfItem(item));
    const sentence = words.problemOf(item, now);
    const text = task_id === null ? sentence : html("a.quiet", { href: hrefOf({ task: task_id }) }, sentence);
    return html(
      "li",
      { key: [kind, task_id, agent, next].join() },
      badge(kind),
      html("span.grows", {}, text, " ", since && ago(since, now)),
      html(
        "span.controls",
        {},
        mayAct && control ? h(CopyButton, { text: next, name: "Copy command" }) : commandBox(next),
        control,
      ),
    );
  });
  return html("ul.rows.concerns", {}, rows);
}

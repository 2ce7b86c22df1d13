// "Needs you": the problems that wait for a person, each with a button or a command that solves it.
import * as words from "../../../status/wording/display.ts";
import { type Address, hrefOf } from "../address.ts";
import { usePage } from "../connection.ts";
import {
  AcceptButton,
  Approval,
  ApproveEdits,
  CancelButton,
  MoveControl,
  MutationButton,
  RequeueButton,
} from "../widgets/controls.tsx";
import { Ago, Badge, Section } from "../widgets/elements.tsx";
import { Command, CopyButton, WholeNeed } from "../widgets/text.tsx";

type Item = words.Overview["attention"][number];

/** The problems of the plan in view are left out here, because its own section lists them. */
export function Attention({ planInView }: { planInView?: string }) {
  const items = usePage().overview.attention.filter((item) => !planInView || planOfItem(item) !== planInView);
  if (planInView && items.length === 0) return null;
  return (
    <Section id="attention" title="Needs you">
      {items.length > 0 ? <AttentionList items={items} /> : <FirstSteps />}
    </Section>
  );
}

function FirstSteps() {
  const { overview, program } = usePage();
  const steps = words.firstSteps(overview, program).map(([command, what]) => (
    <li key={command}>
      <Command text={command} />
      <span class="dim">{what}</span>
    </li>
  ));
  if (steps.length === 0) return <p class="dim">Nothing needs you.</p>;
  return (
    <>
      <p class="dim">This bus has no tasks yet. To begin:</p>
      <ul class="rows">{steps}</ul>
    </>
  );
}

export function planOfItem(item: Item): string | undefined {
  return item.cause === "plan" ? item.facts.plan : undefined;
}

export function AttentionList({ items }: { items: Item[] }) {
  const { now, mayAct } = usePage();
  const rows = items.map((item) => {
    const { kind, task_id, since, next } = item;
    const control = controlFor(item, mayAct);
    const problem = words.problemOf(item, now);
    const isFinal = item.cause === "plan" && item.facts.need.cause === "final";
    // A task's text is in its drawer. A plan has no drawer.
    const need = item.cause === "plan" && !task_id && item.facts.need;
    return (
      <li key={keyOf(item)}>
        <Badge word={kind} />
        <span class="grows">
          {task_id === null ? problem : <a class="quiet" href={hrefOf({ task: task_id })}>{problem}</a>}{" "}
          {since && <Ago time={since} />}
        </span>
        <span class="controls">
          {mayAct && control ? <CopyButton text={next} label="Copy command" /> : <Command text={next} />}
          {isFinal && <a class="button" href={hrefOf({ task: `${item.facts.plan}/final` })}>Read the log</a>}
          {control}
        </span>
        {need && "text" in need.facts && (
          <details class="message">
            <summary>All that it said</summary>
            <WholeNeed need={need} />
          </details>
        )}
      </li>
    );
  });
  return <ul class="rows needs">{rows}</ul>;
}

/** What makes a row the same one from one snapshot to the next, so that it keeps the focus and its state. */
function keyOf(item: Item): string {
  if (item.cause === "edit_waits") return item.cause;
  if (item.cause === "broken_roster") return item.facts.problem;
  return [item.kind, item.task_id, item.agent, planOfItem(item) ?? item.next].join();
}

/** The button or link for an item's suggested action. An action that needs a terminal has none. */
function controlFor(item: Item, mayAct: boolean) {
  const { action } = item;
  const plan = planOfItem(item);
  const link = (label: string, address: Address) => <a class="button" href={hrefOf(address)}>{label}</a>;
  switch (action.kind) {
    case "answer":
      return mayAct && <a class="button primary" href={hrefOf({ task: action.task_id })}>Answer…</a>;
    case "approve":
      if (item.cause === "plan" && item.facts.need.cause === "taken") {
        return <ApproveEdits task_id={action.task_id} />;
      }
      return <Approval task_id={action.task_id} latest={action.commit} inList />;
    case "requeue":
      return <RequeueButton task_id={action.task_id} primary />;
    case "cancel":
      return <CancelButton task_id={action.task_id} />;
    case "accept_roster":
      // A plan that waits for the edit does not say what it is, so only the edit's own row has the button.
      return item.cause === "edit_waits" && <AcceptButton edited_at={item.since!} />;
    case "reassign":
      return <MoveControl task_id={action.task_id} />;
    case "resume":
      return (
        <MutationButton label="Resume" call="resume" input={{ agent: action.agent ?? undefined }} primary />
      );
    case "reset_budget":
      return (
        <MutationButton label="Reset budget" call="resetBudget" input={{ agent: action.agent }} primary />
      );
    case "run_plan":
      return plan && <MutationButton label="Resume" call="resumePlan" input={{ name: plan }} primary />;
    case "show":
    case "read_result":
      return link("Open", { task: action.task_id });
    case "read_log":
      return link("Read the log", { run: action.run });
    case "list_tasks":
      return link("List them", { state: action.state });
    case "show_plan":
      return link("Open", { plan: action.name });
  }
}

import { h } from "preact";
import type { Action } from "../../../bus/causes.ts";
import type { Mutation } from "../../mutations.ts";
import { type Address, hrefOf } from "../address.ts";
import { type Child, html } from "../dom.ts";
import { Approval } from "./approval.ts";
import { MoveControl, MutationButton } from "./mutations.ts";
/**
 * The button for what the bus says can be done next. An action that only a terminal can take, or that only a
 * newer hub knows, has none: its command is always shown too.
 */
export function actionControl(action: Action, mayAct: boolean, plan?: string): Child {
  const button = (name: string, mutation: Mutation) => h(MutationButton, { name, mutation, isMain: true });
  const link = (name: string, address: Address) => html("a.button", { href: hrefOf(address) }, name);
  switch (action.kind) {
    case "answer":
      return mayAct && html("a.button.main", { href: hrefOf({ task: action.task_id }) }, "Answer…");
    case "approve":
      return h(Approval, { task_id: action.task_id, latest: action.commit, inList: true });
    case "requeue":
      return button("Requeue", { call: "requeue", input: { task_id: action.task_id } });
    case "cancel":
      return cancelButton(action.task_id);
    case "accept_roster":
      return button("Accept", { call: "acceptRoster", input: {} });
    case "reassign":
      return h(MoveControl, { task_id: action.task_id });
    case "resume":
      return button("Resume", { call: "resume", input: { agent: action.agent ?? undefined } });
    case "reset_budget":
      return button("Reset budget", { call: "resetBudget", input: { agent: action.agent } });
    case "run_plan":
      return plan && button("Resume", { call: "resumePlan", input: { name: plan } });
    case "show":
    case "read_result":
      return link("Open", { task: action.task_id });
    case "read_log":
      return link("Read the log", { run: action.run });
    case "list_tasks":
      return link("List them", { state: action.state });
    case "show_plan":
      return link("Open", { plan: action.name });
    default:
      return undefined;
  }
}

export function cancelButton(task_id: string): Child {
  const mutation: Mutation = { call: "cancel", input: { task_id } };
  return h(MutationButton, { name: "Cancel task", mutation, question: `Cancel ${task_id}?` });
}

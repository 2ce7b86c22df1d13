// The controls that change the bus. On a read-only page they draw nothing.
import { h } from "preact";
import { useMemo, useState } from "preact/hooks";
import { messageOf } from "../../../base/errors.ts";
import { SECOND } from "../../../base/time.ts";
import type { Mutation } from "../../mutations.ts";
import { usePage } from "../context.ts";
import { type Child, html, select } from "../dom.ts";
import { ask } from "../requests.ts";

const TIMEOUT = 30 * SECOND;

interface MutationButtonProps {
  name: string;
  mutation: Mutation;
  /** A confirmation to ask for first, if the mutation discards work. */
  question?: string;
  isMain?: boolean;
}

export function MutationButton({ name, mutation, question, isMain }: MutationButtonProps): Child {
  const { perform, isBusy, problem } = useMutation(mutation);
  // The second click of a double click is ignored, since by then Pause may have turned into Resume.
  const onClick = (event: MouseEvent) => event.detail < 2 && (!question || confirm(question)) && perform();
  return usePage().mayAct && [
    html(isMain ? "button.main" : "button", { type: "button", onClick, "aria-disabled": isBusy }, name),
    problemLine(problem),
  ];
}

/** What was typed is kept until the bus has taken it, also across a reload. */
export function AnswerForm({ task_id, isWanted }: { task_id: string; isWanted: boolean }): Child {
  const key = `answer ${task_id}`;
  const [text, setText] = useState(sessionStorage.getItem(key) ?? "");
  const { perform, isBusy, problem } = useMutation({ call: "answer", input: { task_id, text } });
  const keep = (typed: string) => {
    setText(typed);
    sessionStorage.setItem(key, typed);
  };
  async function onSubmit(event: Event) {
    event.preventDefault();
    if (await perform()) keep("");
  }
  return usePage().mayAct && (isWanted || text !== "") && html(
    "form.answer",
    { onSubmit },
    html("textarea", {
      "aria-label": "Your answer",
      placeholder: "Tell the agent how to go on",
      rows: 3,
      required: true,
      value: text,
      readOnly: isBusy,
      onInput: (event: Event) => keep((event.target as HTMLTextAreaElement).value),
    }),
    html("button.main", { "aria-disabled": isBusy }, "Send answer"),
    problemLine(problem),
  );
}

export function MoveControl({ task_id }: { task_id: string }): Child {
  const { overview, mayAct } = usePage();
  const [to, setTo] = useState("");
  return mayAct && [
    select("Move to", to, [["", "Move to…"], ...overview.agents.map(({ agent }) => [agent])], setTo),
    to &&
    h(MutationButton, { name: "Move", mutation: { call: "requeue", input: { task_id, to } }, isMain: true }),
  ];
}

/** A mutation keeps its id until it has worked, so that trying again after a lost reply has no second effect. */
function useMutation(mutation: Mutation) {
  const content = JSON.stringify(mutation);
  const attempt = useMemo(() => ({ id: crypto.randomUUID(), isUnderWay: false }), [content]);
  const [state, setState] = useState<{ isBusy: boolean; problem?: string }>({ isBusy: false });
  async function perform(): Promise<boolean> {
    if (attempt.isUnderWay) return false;
    attempt.isUnderWay = true;
    setState({ isBusy: true });
    const body = JSON.stringify({ id: attempt.id, ...mutation });
    const problem = await ask("act", { method: "POST", body, signal: AbortSignal.timeout(TIMEOUT) })
      .then(() => undefined, messageOf);
    if (problem === undefined) attempt.id = crypto.randomUUID();
    attempt.isUnderWay = false;
    setState({ isBusy: false, problem });
    return problem === undefined;
  }
  return { perform, ...state };
}

function problemLine(problem: string | undefined): Child {
  return problem && html("p.problem", { role: "alert" }, problem);
}

// Comments on a plan's branch. The browser keeps them until they are sent, all together, as one `plan revise`.
import { useEffect, useRef, useState } from "preact/hooks";
import { plural } from "../../../base/words.ts";
import type { Line } from "../../reads/diff.ts";
import type { Answers } from "../../reads/reads.ts";
import { useMutation } from "../widgets/controls.tsx";

/** A line of the diff between two commits. */
type Place = { path: string; line: Line; from: string; to: string };
/** The comment on the whole branch has no place. */
type Comment = { id: string; text: string; place?: Place };
export type Comments = ReturnType<typeof useComments>;

/** Every change starts from what is stored, so that two tabs do not overwrite each other's comments. */
export function useComments({ name, created_at }: Answers["plan"]) {
  const key = `comments ${name} ${created_at}`;
  const read = (): Comment[] => JSON.parse(localStorage.getItem(key) ?? "[]");
  const [all, setAll] = useState(read);
  useEffect(() => {
    const reread = () => setAll(read());
    addEventListener("storage", reread);
    return () => removeEventListener("storage", reread);
  }, []);
  function store(comments: Comment[]) {
    setAll(comments);
    localStorage.setItem(key, JSON.stringify(comments.filter(isWritten)));
  }
  return {
    all,
    written: all.filter(isWritten),
    save: (comment: Comment) =>
      store([...new Map([...read(), comment].map((each) => [each.id, each])).values()]),
    /** A comment that has been edited since is kept. */
    remove: (gone: Comment[]) =>
      store(read().filter(({ id, text }) => !gone.some((other) => other.id === id && other.text === text))),
  };
}

function isWritten({ text }: Comment): boolean {
  return text.trim() !== "";
}

export function CommentBox({ comment, comments }: { comment: Comment; comments: Comments }) {
  const box = useRef<HTMLDivElement>(null);
  /** Gives the focus back to the comment's line, or in the list of comments to its heading. */
  function leave(shouldRemove: boolean) {
    const home = box.current!.closest("form")?.firstElementChild ?? box.current!.previousElementSibling;
    (home as HTMLElement).focus();
    if (shouldRemove) comments.remove([comment]);
  }
  return (
    <div class="comment" ref={box}>
      <textarea
        aria-label={`Comment on ${comment.place ? describePlace(comment.place) : "the whole branch"}`}
        placeholder={comment.place ? "What should change here?" : "Anything else that should change"}
        value={comment.text}
        onInput={(event) => comments.save({ ...comment, text: event.currentTarget.value })}
        onKeyDown={(event) => event.key === "Escape" && leave(!isWritten(comment))}
      />
      {comment.place && <button type="button" onClick={() => leave(true)}>Remove</button>}
    </div>
  );
}

/** Lists every comment with the line that it was written on, and sends them. */
export function ReviseForm({ plan, comments }: { plan: Answers["plan"]; comments: Comments }) {
  const { all, written } = comments;
  const [sent, setSent] = useState(0);
  const input = { name: plan.name, text: textOf(written) };
  const { perform, isBusy, error } = useMutation({ call: "revisePlan", input });
  async function onSubmit(event: Event) {
    event.preventDefault();
    if (written.length === 0) return document.querySelector<HTMLElement>(".revise textarea")!.focus();
    if (!await perform()) return;
    comments.remove(written);
    setSent(written.length);
  }
  const onLines = all.map((comment) =>
    comment.place && (
      <li key={comment.id}>
        <p class="dim">{describePlace(comment.place)}</p>
        <code>{showControls(comment.place.line.text)}</code>
        <CommentBox comment={comment} comments={comments} />
      </li>
    )
  );
  return (
    <form class="revise" onSubmit={onSubmit}>
      <h3 tabindex={-1}>Ask for changes</h3>
      <CommentBox comment={all.find(({ place }) => !place) ?? { id: "", text: "" }} comments={comments} />
      <ul class="rows">{onLines}</ul>
      <div class="controls">
        <button class="primary" type="submit" aria-disabled={isBusy}>Send comments</button>
        <span role="status">
          {sent > 0 && written.length === 0 && `Sent ${plural(sent, "comment")}, as one task.`}
        </span>
        {error}
      </div>
    </form>
  );
}

/** The task's text. Its first line is its title. */
function textOf(comments: Comment[]): string {
  const general = comments.find(({ place }) => !place)?.text.trim();
  const onLines = comments.flatMap(({ place, text }) =>
    place ? [`On ${describePlace(place)}:\n\n    ${showControls(place.line.text)}\n\n${text.trim()}`] : []
  );
  const title = onLines.length > 0 && `Address ${plural(comments.length, "review comment")}`;
  return [title, general, ...onLines].filter(Boolean).join("\n\n");
}

function describePlace({ path, line: { before, after }, from, to }: Place): string {
  const short = (commit: string) => commit.replace(/^(\w{7})\w+/, "$1");
  return after === undefined
    ? `${showControls(path)}, line ${before} as of ${short(from)}, which ${short(to)} no longer has`
    : `${showControls(path)}, line ${after} as of ${short(to)}`;
}

/** Spells out the characters that cannot be seen or that reorder text, such as the CR of a CRLF. */
export function showControls(text: string): string {
  return text.replace(/(?!\t)[\p{Cc}\p{Bidi_Control}]/gu, (char) => {
    const code = char.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `<U+${code.toString(16).toUpperCase()}>`;
  });
}

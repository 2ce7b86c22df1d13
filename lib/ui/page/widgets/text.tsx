// Shows what people, agents and commands wrote, with buttons to copy it. No text is ever parsed as HTML.
import { type ComponentChildren, createElement } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { SECOND } from "../../../base/time.ts";
import type { Need } from "../../../plans/state/needs.ts";
import { describeNeed, quotesOutput } from "../../../plans/wording.ts";
import { relativeTimes } from "../../../status/wording/display.ts";
import type { Markup, Prose } from "../../reads/prose.ts";
import { usePage } from "../connection.ts";
import { request } from "../requests.tsx";

const MOST_LINES_COLOURED = 3000;

export function ProseView({ prose: { text, form, isCut } }: { prose: Prose }) {
  const body = useMemo(() => {
    if (form === "plain") return <pre tabindex={0}>{text}</pre>;
    return form === "patch" ? <Patch text={text} /> : <div class="markdown">{form.map(toElement)}</div>;
  }, [text]);
  return <>{body}{isCut && <p class="dim">It is cut here. Copy and Download give all of it.</p>}</>;
}

/** A command's output. It opens at its end, which says most. */
export function Output({ text }: { text?: string }) {
  const box = useRef<HTMLPreElement>(null);
  useLayoutEffect(() => box.current!.scrollTo(0, box.current!.scrollHeight), [text]);
  return <pre ref={box} tabindex={0}>{text}</pre>;
}

/** Why a plan or its task has stopped, with all that the agent or the command said. */
export function WholeNeed({ need }: { need: Need }) {
  const text = describeNeed(need, relativeTimes(usePage().now));
  const [first, ...rest] = text.split("\n");
  if (!quotesOutput(need) || rest.length === 0) return <p class="message">{text}</p>;
  return (
    <>
      <p>{first}</p>
      <Output text={rest.join("\n")} />
    </>
  );
}

function Patch({ text }: { text: string }) {
  const lines = text.split(/(?<=\n)/);
  const toneOf = (line: string) =>
    line.startsWith("@@") ? "hunk" : { "+": "added", "-": "removed" }[line[0]!];
  return (
    <pre class="patch" tabindex={0}>
      {lines.slice(0, MOST_LINES_COLOURED).map((line, at) => <span class={toneOf(line)} key={at}>{line}</span>)}
      {lines.slice(MOST_LINES_COLOURED).join("")}
    </pre>
  );
}

function toElement(node: Markup): ComponentChildren {
  if (typeof node === "string") return node;
  const { tag, children, href, start } = node;
  const attributes = href ? { href, target: "_blank", rel: "noreferrer" } : { start };
  return createElement(tag, attributes, children.map(toElement));
}

type TitledTextProps = { prose: Prose; path: string; name: string; children: ComponentChildren };

/** A text under its heading (the children). The buttons fetch the whole text from `path`. */
export function TitledText({ prose, path, name, children }: TitledTextProps) {
  return (
    <div class="text">
      <div class="heading">
        <h3>{children}</h3>
        <CopyAndDownload path={path} fileName={`${name}.${prose.form === "patch" ? "patch" : "txt"}`} />
      </div>
      <ProseView prose={prose} />
    </div>
  );
}

/** Copies `text`, or what the server has at `path`. */
export function CopyButton({ text, path, label = "Copy" }: { text?: string; path?: string; label?: string }) {
  const [outcome, setOutcome] = useState<string>();
  async function copy() {
    const content = path ? request(path).then((response) => response.blob()) : Promise.resolve(text!);
    // Safari allows a copy only during the click, so the clipboard is given a promise of the text.
    const item = { "text/plain": content.then((found) => new Blob([found], { type: "text/plain" })) };
    setOutcome(
      await navigator.clipboard.write([new ClipboardItem(item)]).then(() => "Copied", () => "Not copied"),
    );
    setTimeout(() => setOutcome(undefined), 2 * SECOND);
  }
  return <button class="small" type="button" onClick={copy}>{outcome ?? label}</button>;
}

export function CopyAndDownload({ path, fileName }: { path: string; fileName: string }) {
  return (
    <>
      <CopyButton path={path} />
      <a class="button small" href={path} download={fileName}>Download</a>
    </>
  );
}

export function Command({ text }: { text: string }) {
  return (
    <span class="command">
      <code>{text}</code>
      <CopyButton text={text} />
    </span>
  );
}

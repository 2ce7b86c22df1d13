// Showing what people, agents and commands wrote.
import { h } from "preact";
import { useMemo } from "preact/hooks";
import type { Markup, Prose } from "../../reads/prose.ts";
import { type Child, html, note } from "../dom.ts";
import { copyAndDownload } from "./copy.ts";

const MOST_LINES_COLOURED = 3000;

export function ProseView({ prose }: { prose: Prose }): Child {
  const { text, form, isCut } = prose;
  return useMemo(() => [
    form === "plain"
      ? html("pre", { tabindex: 0 }, text)
      : form === "patch"
      ? patchText(text)
      : html("div.markdown", {}, form.map(markup)),
    isCut && note("It is cut here. Copy and Download give all of it."),
  ], [text]);
}

/** A text under its heading, with the buttons that give it exactly. */
export function titledText(title: Child, prose: Prose, path: string, fileName: string): Child {
  const buttons = copyAndDownload(path, `${fileName}.${prose.form === "patch" ? "patch" : "txt"}`);
  return html("div.text", {}, html("div.heading", {}, title, buttons), h(ProseView, { prose }));
}

export function toneOfLine(line: string): string {
  if (line.startsWith("@@")) return "hunk";
  return line.startsWith("+") ? "added" : line.startsWith("-") ? "removed" : "same";
}

function patchText(text: string): Child {
  const lines = text.split(/(?<=\n)/);
  const coloured = lines.slice(0, MOST_LINES_COLOURED).map((line) =>
    html(`span.${toneOfLine(line)}`, {}, line)
  );
  return html("pre.patch", { tabindex: 0 }, coloured, lines.slice(MOST_LINES_COLOURED).join(""));
}

function markup(node: Markup): Child {
  if (typeof node === "string") return node;
  const { tag, children, href, start } = node;
  return html(tag, href ? { href, target: "_blank", rel: "noreferrer" } : { start }, children.map(markup));
}

// Prepares texts for the page. Markdown is parsed here into a tree of a few harmless elements, so the page
// needs no parser and never sees markup.
import { Lexer, type MarkedToken, type Token } from "marked";
import { beginningOf } from "../../base/words.ts";

/** A text is cut at this length, since megabytes would freeze the browser. */
const MOST_CHARS_SHOWN = 200_000;
/** Beyond these limits Markdown is shown as plain text, since parsing can take quadratic time and block the server. */
const [MOST_MARKDOWN_CHARS, MOST_EMPHASIS_MARKS] = [20_000, 1000];
const PATCH = /^(diff --git |--- .*\n\+\+\+ )/;

export type Markup = string | { tag: string; children: Markup[]; href?: string; start?: number };

export interface Prose {
  text: string;
  isCut: boolean;
  form: "plain" | "patch" | Markup[];
}

export function plainText(text: string): Prose {
  return { text: beginningOf(text, MOST_CHARS_SHOWN), isCut: text.length > MOST_CHARS_SHOWN, form: "plain" };
}

export function prose(text: string): Prose {
  const plain = plainText(text);
  if (PATCH.test(text)) return { ...plain, form: "patch" };
  if (text.length > MOST_MARKDOWN_CHARS || text.split(/[*_]+/).length > MOST_EMPHASIS_MARKS) return plain;
  try {
    return { ...plain, form: convertAll(Lexer.lex(text, { gfm: true, breaks: true })) };
  } catch {
    // Thousands of nested quotes overflow the stack.
    return plain;
  }
}

function convertAll(tokens: Token[] = [], depth = 0): Markup[] {
  if (depth > 30) return tokens.map((token) => token.raw);
  return tokens.flatMap((token) => convert(token as MarkedToken, (inner) => convertAll(inner, depth + 1)));
}

function convert(token: MarkedToken, inside: (tokens?: Token[]) => Markup[]): Markup | Markup[] {
  const element = (tag: string, children: Markup[] = []) => ({ tag, children });
  switch (token.type) {
    case "space":
      return [];
    case "text":
      return token.tokens ? inside(token.tokens) : token.text;
    case "escape":
      return token.text;
    case "paragraph":
      return element("p", inside(token.tokens));
    case "heading":
      return element("h4", inside(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return element(token.type, inside(token.tokens));
    case "br":
    case "hr":
      return element(token.type);
    case "codespan":
      return element("code", [token.text]);
    case "code":
      return element("pre", [token.text]);
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "list": {
      const items = token.items.map((item) => element("li", inside(item.tokens)));
      return token.ordered ? { ...element("ol", items), start: Number(token.start) } : element("ul", items);
    }
    case "table": {
      const row = (tag: string, cells: { tokens: Token[] }[]) =>
        element("tr", cells.map((cell) => element(tag, inside(cell.tokens))));
      const rows = [row("th", token.header), ...token.rows.map((cells) => row("td", cells))];
      return element("table", [element("tbody", rows)]);
    }
    case "link":
      return /^https?:\/\//i.test(token.href)
        ? { ...element("a", inside(token.tokens)), href: token.href }
        : token.raw;
    case "html":
      return token.block ? element("pre", [token.raw.trimEnd()]) : token.raw;
    default:
      // Images too stay as they were written, since showing one would load it.
      return token.raw;
  }
}

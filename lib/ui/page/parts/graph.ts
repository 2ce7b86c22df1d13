// Tasks in columns, each to the right of all that it waits for.
import { h } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { planOfQueue } from "../../../plans/state/tables.ts";
import { hrefOf } from "../address.ts";
import { usePage } from "../context.ts";
import { type Child, clippedName, html, section } from "../dom.ts";

const NODE = { width: 176, height: 52 };
const STEP = { x: 224, y: 68 };

interface GraphProps {
  nodes: { task_id: string; name: string; status: string; remark: string }[];
  edges: { from: string; to: string; review?: boolean }[];
  /** The task to scroll to at first. */
  start?: string;
}

type Place = { x: number; y: number };

export function Graph({ nodes, edges, start }: GraphProps): Child {
  const places = layOut({ nodes, edges });
  const frame = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const { x = 0, y = 0 } = places.get(start!) ?? {};
    const { clientWidth, clientHeight } = frame.current!;
    frame.current!.scrollTo(x - (clientWidth - NODE.width) / 2, y - (clientHeight - NODE.height) / 2);
  }, []);
  const size = {
    width: Math.max(...[...places.values()].map(({ x }) => x)) + NODE.width + 4,
    height: Math.max(...[...places.values()].map(({ y }) => y)) + STEP.y,
  };
  const arrows = edges.map(({ from, to, review }) => arrow(places.get(from)!, places.get(to)!, review));
  const boxes = nodes.map(({ task_id, name, status, remark }) => {
    const { x, y } = places.get(task_id)!;
    const style = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
    return html(
      `a.node.${status}`,
      { key: task_id, href: hrefOf({ task: task_id }), style },
      clippedName(name),
      html("span.remark", {}, html("b", {}, status.replace("_", " ")), remark && clippedName(remark)),
    );
  });
  return html(
    "div.graph.scrolls",
    { ref: frame },
    html("svg", { ...size, "aria-hidden": true }, arrows),
    boxes,
  );
}

/** The graph of the tasks outside plans. A plan draws its own. */
export function Dependencies(): Child {
  const { graph } = usePage().overview.activity!;
  const inPlans = new Set(
    graph.nodes.filter(({ agent }) => planOfQueue(agent)).map(({ task_id }) => task_id),
  );
  const edges = graph.edges.filter(({ from, to }) => !(inPlans.has(from) && inPlans.has(to)));
  const linked = new Set(edges.flatMap(({ from, to }) => [from, to]));
  // By name, so that a task keeps its place when its state changes.
  const nodes = graph.nodes.filter(({ task_id }) => linked.has(task_id))
    .map(({ task_id, agent, status }) => ({ task_id, name: task_id, status, remark: agent }))
    .sort((a, b) => a.task_id < b.task_id ? -1 : 1);
  const remarks = [
    edges.some((edge) => edge.review) && "A dashed line leads to a review. ",
    graph.more && `Only ${nodes.length} tasks are drawn.`,
  ];
  return edges.length > 0 &&
    section("graph", "Dependencies", null, h(Graph, { nodes, edges }), html("p.legend", {}, remarks));
}

/** An arrow that skips a column runs under its row, so that it does not seem to touch the tasks on its way. */
function arrow(from: Place, to: Place, isReview?: boolean): Child {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x, to.y + NODE.height / 2];
  const gap = STEP.x - NODE.width;
  const turn = (x: number, y: number, nextY: number) =>
    `C${x + gap / 2} ${y} ${x + gap / 2 - 5} ${nextY} ${x + gap - 5} ${nextY}`;
  const between = y1 + STEP.y / 2;
  const curve = `M${x1} ${y1}` +
    (x2 - x1 > gap ? `${turn(x1, y1, between)}H${x2 - gap}${turn(x2 - gap, between, y2)}` : turn(x1, y1, y2));
  return [
    html(isReview ? "path.edge.review" : "path.edge", { d: curve }),
    html("path.tip", { d: `M${x2} ${y2}l-6 -4v8z` }),
  ];
}

function layOut({ nodes, edges }: GraphProps): Map<string, Place> {
  const cells = new Map<string, { column: number; row: number }>();
  const taken = new Set<string>();
  // The bus refuses cycles, so this ends.
  function cellOf(id: string): { column: number; row: number } {
    const known = cells.get(id);
    if (known) return known;
    const needs = edges.filter((edge) => edge.to === id).map((edge) => cellOf(edge.from));
    const column = Math.max(-1, ...needs.map((need) => need.column)) + 1;
    let row = needs.length > 0 ? Math.min(...needs.map((need) => need.row)) : 0;
    while (taken.has(`${column} ${row}`)) row++;
    taken.add(`${column} ${row}`);
    cells.set(id, { column, row });
    return { column, row };
  }
  const ids = nodes.map((node) => node.task_id);
  for (const id of ids) if (edges.some((edge) => edge.to === id)) cellOf(id);
  return new Map(
    ids.map((id) => [id, { x: 4 + cellOf(id).column * STEP.x, y: 4 + cellOf(id).row * STEP.y }]),
  );
}

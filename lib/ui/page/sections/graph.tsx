// The dependency graph: tasks in columns, each to the right of the tasks that it waits for.
import { useLayoutEffect, useRef } from "preact/hooks";
import { planOfQueue } from "../../../plans/state/tables.ts";
import { hrefOf } from "../address.ts";
import { usePage } from "../connection.ts";
import { ClippedName, Section } from "../widgets/elements.tsx";

const NODE = { width: 176, height: 52 };
const CELL = { width: 224, height: 68 };

interface GraphProps {
  nodes: { task_id: string; name: string; status: string; remark?: string }[];
  edges: { from: string; to: string; review?: boolean }[];
  /** The task to scroll to at first. */
  start?: string;
}

type Point = { x: number; y: number };

/** The graph of the tasks outside plans. A plan draws its own. */
export function Dependencies() {
  const { graph } = usePage().overview.activity!;
  const inPlans = new Set(graph.nodes.filter(({ agent }) => planOfQueue(agent)).map((node) => node.task_id));
  const edges = graph.edges.filter(({ from, to }) => !(inPlans.has(from) && inPlans.has(to)));
  const linked = new Set(edges.flatMap(({ from, to }) => [from, to]));
  // Sorted by name, so that a task keeps its place when its state changes.
  const nodes = graph.nodes.filter(({ task_id }) => linked.has(task_id))
    .map(({ task_id, agent, status }) => ({ task_id, name: task_id, status, remark: agent }))
    .sort((a, b) => a.task_id < b.task_id ? -1 : 1);
  return edges.length > 0 && (
    <Section id="graph" title="Dependencies">
      <Graph nodes={nodes} edges={edges} />
      <p class="legend">
        {edges.some((edge) => edge.review) && "A dashed line leads to a review. "}
        {graph.more && `Only ${nodes.length} tasks are drawn.`}
      </p>
    </Section>
  );
}

export function Graph({ nodes, edges, start }: GraphProps) {
  const places = layOut({ nodes, edges });
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const { x = 0, y = 0 } = places.get(start!) ?? {};
    const { clientWidth, clientHeight } = frame.current!;
    frame.current!.scrollTo(x - (clientWidth - NODE.width) / 2, y - (clientHeight - NODE.height) / 2);
  }, []);
  const width = Math.max(...[...places.values()].map(({ x }) => x)) + NODE.width + 4;
  const height = Math.max(...[...places.values()].map(({ y }) => y)) + CELL.height;
  const arrows = edges.map(({ from, to, review }, index) => (
    <Arrow from={places.get(from)!} to={places.get(to)!} dashed={review} key={index} />
  ));
  const boxes = nodes.map(({ task_id, name, status, remark }) => {
    const { x, y } = places.get(task_id)!;
    const style = { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` };
    return (
      <a class={`node ${status}`} href={hrefOf({ task: task_id })} style={style} key={task_id}>
        <ClippedName name={name} />
        <span class="remark">
          <b>{status.replace("_", " ")}</b>
          {remark && <ClippedName name={remark} />}
        </span>
      </a>
    );
  });
  return (
    <div class="graph scrolls" ref={frame}>
      <svg width={width} height={height} aria-hidden>{arrows}</svg>
      {boxes}
    </div>
  );
}

/** An arrow between two tasks. One that skips a column runs between the rows, clear of the tasks on its way. */
function Arrow({ from, to, dashed }: { from: Point; to: Point; dashed?: boolean }) {
  const [x1, y1, x2, y2] = [from.x + NODE.width, from.y + NODE.height / 2, to.x, to.y + NODE.height / 2];
  const gap = CELL.width - NODE.width;
  const turn = (x: number, y: number, nextY: number) =>
    `C${x + gap / 2} ${y} ${x + gap / 2 - 5} ${nextY} ${x + gap - 5} ${nextY}`;
  const between = y1 + CELL.height / 2;
  const curve = `M${x1} ${y1}` +
    (x2 - x1 > gap ? `${turn(x1, y1, between)}H${x2 - gap}${turn(x2 - gap, between, y2)}` : turn(x1, y1, y2));
  return (
    <>
      <path class={dashed ? "edge review" : "edge"} d={curve} />
      <path class="tip" d={`M${x2} ${y2}l-6 -4v8z`} />
    </>
  );
}

/** The top left corner of each task's box, by task id. */
function layOut({ nodes, edges }: GraphProps): Map<string, Point> {
  const cells = new Map<string, { column: number; row: number }>();
  const taken = new Set<string>();
  // The bus refuses cycles, so the recursion ends.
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
    ids.map((id) => [id, { x: 4 + cellOf(id).column * CELL.width, y: 4 + cellOf(id).row * CELL.height }]),
  );
}

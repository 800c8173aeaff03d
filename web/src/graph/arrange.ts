/** Lays blocks out so that their names can be read in a box of a given width. */
import dagre from "@dagrejs/dagre";

type Edge = { source: string; target: string };
type Place = { x: number; y: number };
type Size = { width: number; height: number };

export interface Arrangement {
  /** Each block's top left corner. */
  places: Map<string, Place>;
  flow: "right" | "down" | "rows";
  width: number;
  height: number;
}

export const SIZE = { width: 190, height: 56 };
export const MARGIN = 20;
export const LEGIBLE_ZOOM = 0.75;
const GAP = { right: 64, down: 30, rows: 44 };

/** From left to right if that fits. Otherwise a chain wraps as text does, and another graph flows down. */
export function arranged(names: string[], edges: Edge[], room: number): Arrangement {
  const most = (room - 2 * MARGIN) / LEGIBLE_ZOOM;
  const wide = layered(names, edges, "right");
  if (wide.width <= most) return wide;
  const inRow = Math.floor(((room - 2 * MARGIN) / 0.85 - GAP.rows) / (SIZE.width + GAP.rows));
  const ranks = new Set([...wide.places.values()].map(({ x }) => x));
  if (inRow > 1 && ranks.size === names.length && edges.length === names.length - 1) {
    const inOrder = [...wide.places].sort(([, one], [, other]) => one.x - other.x);
    const place = (index: number) => ({
      x: GAP.rows / 2 + (index % inRow) * (SIZE.width + GAP.rows),
      y: Math.floor(index / inRow) * (SIZE.height + GAP.down),
    });
    const rows = measured(new Map(inOrder.map(([name], index) => [name, place(index)])), "rows");
    return { ...rows, width: rows.width + GAP.rows / 2 };
  }
  const tall = layered(names, edges, "down");
  return tall.width < wide.width ? tall : wide;
}

export function zoomToFit({ width, height }: Arrangement, box: Size): number {
  return Math.min(1, (box.width - 2 * MARGIN) / width, (box.height - 2 * MARGIN) / height);
}

export function layered(
  names: string[],
  edges: Edge[],
  flow: "right" | "down",
  sizeOf: (name: string) => Size = () => SIZE,
): Arrangement {
  const graph = new dagre.graphlib.Graph();
  graph.setGraph({ rankdir: flow === "right" ? "LR" : "TB", nodesep: 16, ranksep: GAP[flow] });
  // The library keeps nodes in plain objects, where a name such as "constructor" is taken.
  const key = (name: string) => `node ${name}`;
  for (const name of names) graph.setNode(key(name), { ...sizeOf(name) });
  for (const { source, target } of edges) graph.setEdge(key(source), key(target), {});
  dagre.layout(graph);
  const corner = ({ x, y, width, height }: Place & Size) => ({ x: x - width / 2, y: y - height / 2 });
  return measured(new Map(names.map((name) => [name, corner(graph.node(key(name)))])), flow, sizeOf);
}

function measured(
  places: Map<string, Place>,
  flow: Arrangement["flow"],
  sizeOf = (_: string) => SIZE,
): Arrangement {
  const far = (axis: keyof Place, side: keyof Size) =>
    [...places].reduce((most, [name, place]) => Math.max(most, place[axis] + sizeOf(name)[side]), 0);
  return { places, flow, width: far("x", "width"), height: far("y", "height") };
}

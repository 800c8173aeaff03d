/** Lays out a graph of any shape so that it grows downward, and no part of it becomes a thin line. */
import { layered, SIZE } from "./arrange";

interface Link {
  source: string;
  target: string;
}

interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Packing {
  places: Map<string, { x: number; y: number }>;
  /** Leaves of one node that stand in rows, with one edge to them all. */
  bundles: (Box & { id: string; members: string[] })[];
  width: number;
  height: number;
}

const LEAST_IN_BUNDLE = 8;
const GAP = 12;
const APART = 32;

/** Unconnected parts fill rows that are `room` wide. Edges of one `sort` may be bundled. */
export function packed(ids: string[], edges: (Link & { sort: string })[], room: number): Packing {
  const members = bundled(edges);
  const inBundle = new Map([...members].flatMap(([id, leaves]) => leaves.map((leaf) => [leaf, id] as const)));
  const perRow = (id: string) => {
    const fitting = Math.floor((room - SIZE.width - 3 * APART) / (SIZE.width + GAP));
    return Math.max(1, Math.min(fitting, Math.ceil(Math.sqrt((members.get(id)?.length ?? 0) / 2))));
  };
  const sizeOf = (id: string) => {
    const count = members.get(id)?.length;
    if (!count) return SIZE;
    const rows = Math.ceil(count / perRow(id));
    return { width: perRow(id) * (SIZE.width + GAP) + GAP, height: rows * (SIZE.height + GAP) + GAP };
  };
  const outer = (id: string) => inBundle.get(id) ?? id;
  const links = edges.map(({ source, target }) => ({ source, target: outer(target) }));

  const packing: Packing = { places: new Map(), bundles: [], width: 0, height: 0 };
  let [left, top] = [0, 0];
  for (const part of connectedParts([...new Set(ids.map(outer))], links)) {
    const own = links.filter(({ source }) => part.has(source));
    const { places, width, height } = layered([...part], own, "right", sizeOf);
    if (left > 0 && left + width > room) [left, top] = [0, packing.height + APART];
    for (const [id, place] of places) {
      const [x, y, leaves] = [left + place.x, top + place.y, members.get(id)];
      if (leaves) packing.bundles.push({ id, members: leaves, x, y, ...sizeOf(id) });
      else packing.places.set(id, { x, y });
      for (const [index, leaf] of leaves?.entries() ?? []) {
        packing.places.set(leaf, {
          x: x + GAP + (index % perRow(id)) * (SIZE.width + GAP),
          y: y + GAP + Math.floor(index / perRow(id)) * (SIZE.height + GAP),
        });
      }
    }
    packing.width = Math.max(packing.width, left + width);
    packing.height = Math.max(packing.height, top + height);
    left += width + APART;
  }
  return packing;
}

function bundled(edges: (Link & { sort: string })[]): Map<string, string[]> {
  const degrees = new Map<string, number>();
  for (const id of edges.flatMap(({ source, target }) => [source, target])) {
    degrees.set(id, (degrees.get(id) ?? 0) + 1);
  }
  const leaves = new Map<string, string[]>();
  for (const { source, target, sort } of edges) {
    const id = JSON.stringify([source, sort]);
    if (degrees.get(target) === 1) leaves.set(id, [...(leaves.get(id) ?? []), target]);
  }
  return new Map([...leaves].filter(([, each]) => each.length >= LEAST_IN_BUNDLE));
}

/** Nodes that stand alone come last. */
function connectedParts(ids: string[], links: Link[]): Set<string>[] {
  const bothWays = [...links, ...links.map(({ source, target }) => ({ source: target, target: source }))];
  const reach = reacher(bothWays);
  const parts: Set<string>[] = [];
  for (const id of ids) if (!parts.some((part) => part.has(id))) parts.push(reach(id));
  return [...parts.filter((part) => part.size > 1), ...parts.filter((part) => part.size === 1)];
}

/** A function from a node to itself and all that the links lead to from there. */
export function reacher(links: Link[]): (start: string) => Set<string> {
  const next = new Map<string, string[]>();
  for (const { source, target } of links) next.get(source)?.push(target) ?? next.set(source, [target]);
  return (start) => {
    const reached = new Set([start]);
    for (const id of reached) for (const each of next.get(id) ?? []) reached.add(each);
    return reached;
  };
}

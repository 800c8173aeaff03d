import dagre from "@dagrejs/dagre";

/** The top left corner of each node of a graph that flows from left to right. */
export function layered(
  ids: string[],
  edges: { source: string; target: string }[],
  size: { width: number; height: number },
): Map<string, { x: number; y: number }> {
  const graph = new dagre.graphlib.Graph().setGraph({ rankdir: "LR", nodesep: 16, ranksep: 64 });
  // The library keeps nodes in plain objects, where a name such as "constructor" is taken.
  const key = (id: string) => `node ${id}`;
  for (const id of ids) graph.setNode(key(id), { ...size });
  for (const { source, target } of edges) graph.setEdge(key(source), key(target), {});
  dagre.layout(graph);
  return new Map(
    ids.map((id) => {
      const { x, y } = graph.node(key(id));
      return [id, { x: x - size.width / 2, y: y - size.height / 2 }];
    }),
  );
}

import classes from "./components.module.css";

const COLORS = [
  "#6369dc",
  "#0e9aa7",
  "#d9822b",
  "#c252b8",
  "#5c9e31",
  "#2f86e0",
  "#d9587c",
  "#8c62d9",
  "#a8871a",
  "#1a9c74",
];

/** The same for a name on every page, and visible on light and dark. It is for marks, not for text. */
export function tagColor(tag: string): string {
  let hash = 0;
  for (const character of tag) hash = (hash * 31 + (character.codePointAt(0) ?? 0)) % 1_000_003;
  return COLORS[hash % COLORS.length] as string;
}

export function TagChip({ tag }: { tag: string }) {
  return (
    <span className={classes.tag} title={tag}>
      <span className={classes.tagDot} style={{ background: tagColor(tag) }} />
      <span className={classes.tagName}>{tag}</span>
    </span>
  );
}

import { useDebouncedValue } from "@mantine/hooks";

/** Plain data as it was when typing last paused, and whether that is how it still is. */
export function useSettled<T>(value: T): [T, boolean] {
  const text = JSON.stringify(value);
  const [settled] = useDebouncedValue(text, 200);
  return [JSON.parse(settled) as T, settled === text];
}

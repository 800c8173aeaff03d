import { useEffect, useState } from "react";
import { useLocation } from "react-router";

/** State that belongs to this entry of the browser's history, so that Back and a reload find it again. Without a name it is plain state. */
export function useRemembered<T>(name: string | undefined, first: T): [T, (value: T) => void] {
  const { key } = useLocation();
  const recalled = () => ({ name, value: ((name && history.state?.remembered?.[name]) ?? first) as T });
  const [kept, keep] = useState(recalled);
  if (kept.name !== name) keep(recalled());
  const { value } = kept.name === name ? kept : recalled();
  const text = JSON.stringify(value);
  const usual = JSON.stringify(first);
  useEffect(() => {
    const { remembered, ...rest } = history.state ?? {};
    if (!name || text === JSON.stringify(remembered?.[name] ?? JSON.parse(usual))) return;
    history.replaceState({ ...rest, remembered: { ...remembered, [name]: JSON.parse(text) } }, "");
  }, [name, text, usual, key]);
  return [value, (next) => keep({ name, value: next })];
}

import { Link } from "react-router";
import classes from "./components.module.css";

interface Props {
  label: string;
  tabs: { label: string; to: string; current: boolean }[];
}

/** Tabs that each have an address. */
export function LinkTabs({ label, tabs }: Props) {
  return (
    <nav aria-label={label} className={classes.tabs}>
      {tabs.map((tab) => (
        <Link
          key={tab.label}
          to={tab.to}
          className={classes.tab}
          aria-current={tab.current ? "page" : undefined}
        >
          {tab.label}
        </Link>
      ))}
    </nav>
  );
}

import { CircleAlert, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import classes from "./components.module.css";
import type { Tone } from "./StatusBadge";

interface Props {
  tone: Tone;
  title?: string;
  children?: ReactNode;
  action?: ReactNode;
}

export function Notice({ tone, title, children, action }: Props) {
  const Icon = tone === "bad" ? CircleAlert : tone === "warn" ? TriangleAlert : Info;
  return (
    <div className={classes.notice} data-tone={tone} role={Icon === Info ? "status" : "alert"}>
      <Icon size={16} aria-hidden />
      <div className={classes.noticeText}>
        {title && <strong>{title} </strong>}
        {children}
      </div>
      {action}
    </div>
  );
}

import type { RouteObject } from "react-router";

/** Pages that load when first opened. Each module exports its page as `Component`. */
export const pageRoutes: RouteObject[] = [
  { path: "status", lazy: () => import("./status/StatusPage") },
  { path: "map", lazy: () => import("./map/MapPage") },
  { path: "pipelines", lazy: () => import("./pipelines/PipelinesPage") },
  {
    path: "pipelines/:pipeline",
    lazy: () => import("./pipelines/PipelineLayout"),
    children: [
      { index: true, lazy: () => import("./pipelines/PipelineOverview") },
      { path: "triggers", lazy: () => import("./triggers/PipelineTriggers") },
      { path: "state", lazy: () => import("./state/StateTab") },
    ],
  },
  { path: "pipelines/:pipeline/triggers/new", lazy: () => import("./trigger-form/TriggerFormPage") },
  { path: "pipelines/:pipeline/triggers/:id/edit", lazy: () => import("./trigger-form/TriggerFormPage") },
  { path: "runs", lazy: () => import("./runs/RunsPage") },
  { path: "runs/:id", lazy: () => import("./runs/RunPage") },
  { path: "logs", lazy: () => import("./logs/LogSearchPage") },
  { path: "backfills", lazy: () => import("./backfills/BackfillsPage") },
  { path: "backfills/new", lazy: () => import("./backfills/NewBackfillPage") },
  { path: "backfills/:id", lazy: () => import("./backfills/BackfillPage") },
  { path: "approvals", lazy: () => import("./approvals/ApprovalsPage") },
  { path: "pools", lazy: () => import("./pools/PoolsPage") },
  { path: "alerts", lazy: () => import("./alerts/AlertsPage") },
  { path: "audit", lazy: () => import("./audit/AuditPage") },
  { path: "nodes", lazy: () => import("./nodes/NodesPage") },
  { path: "users", lazy: () => import("./users/UsersPage") },
  { path: "users/:name", lazy: () => import("./users/UserPage") },
  { path: "account", lazy: () => import("./users/AccountPage") },
];

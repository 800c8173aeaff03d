import { SearchX } from "lucide-react";
import { createBrowserRouter, type RouteObject, replace } from "react-router";
import { PageHeader } from "../components/PageHeader";
import { EmptyState, LoadingState } from "../components/states";
import { pathPrefix } from "../lib/served";
import { pageRoutes } from "../pageRoutes";
import { TriggersPage } from "../triggers/TriggersPage";
import { Crashed } from "./Crashed";
import { Gate } from "./Gate";

function NotFound() {
  return (
    <>
      <PageHeader title="Not found" />
      <EmptyState title="There is no page at this address" icon={SearchX} />
    </>
  );
}

const routes: RouteObject[] = [
  {
    Component: Gate,
    HydrateFallback: LoadingState,
    ErrorBoundary: Crashed,
    children: [
      {
        ErrorBoundary: Crashed,
        children: [
          { index: true, loader: () => replace("/triggers"), element: null },
          { path: "triggers", Component: TriggersPage },
          { path: "pipelines/:pipeline/triggers/:id", lazy: () => import("../triggers/TriggerPage") },
          ...pageRoutes,
          { path: "*", Component: NotFound },
        ],
      },
    ],
  },
];

export const router = createBrowserRouter(routes, { basename: pathPrefix || "/" });

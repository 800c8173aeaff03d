import { Box, Group, Text } from "@mantine/core";
import { useLocalStorage } from "@mantine/hooks";
import { Notifications } from "@mantine/notifications";
import {
  Bell,
  CalendarClock,
  CirclePlay,
  ClipboardList,
  Grid3x3,
  History,
  Layers,
  Server,
  TextSearch,
  UserCheck,
  Users,
  Waypoints,
  Workflow,
} from "lucide-react";
import { useEffect, useRef } from "react";
import { NavLink, Outlet, useLocation } from "react-router";
import { useProject, useViewer } from "../api/viewer";
import { DisplayZone } from "../lib/time";
import { browserZone, LOCAL_TIME_KEY } from "../lib/zones";
import { Banners } from "./Banners";
import logo from "./logo.svg";
import classes from "./shell.module.css";
import { ViewerMenu } from "./ViewerMenu";

const SECTIONS = [
  { label: "Triggers", to: "/triggers", Icon: CalendarClock },
  { label: "Status", to: "/status", Icon: Grid3x3 },
  { label: "Map", to: "/map", Icon: Waypoints },
  { label: "Pipelines", to: "/pipelines", Icon: Workflow },
  { label: "Runs", to: "/runs", Icon: CirclePlay },
  { label: "Logs", to: "/logs", Icon: TextSearch },
  { label: "Approvals", to: "/approvals", Icon: UserCheck },
  { label: "Backfills", to: "/backfills", Icon: History },
  { label: "Pools", to: "/pools", Icon: Layers },
  { label: "Alerts", to: "/alerts", Icon: Bell },
  { label: "Audit log", to: "/audit", Icon: ClipboardList },
  { label: "Nodes", to: "/nodes", Icon: Server, forAdmins: true },
  { label: "Users", to: "/users", Icon: Users, forAdmins: true },
];

export function Shell() {
  const project = useProject();
  const viewer = useViewer();
  const [choice, choose] = useLocalStorage<boolean | null>({
    key: LOCAL_TIME_KEY,
    defaultValue: null,
    getInitialValueInEffect: false,
  });
  const isLocal = choice ?? project.display_local_timezone;

  const main = useRef<HTMLElement>(null);
  const { pathname } = useLocation();
  useEffect(() => {
    if (pathname) main.current?.scrollTo(0, 0);
  }, [pathname]);

  return (
    <DisplayZone value={isLocal ? browserZone() : "UTC"}>
      <div className={classes.shell}>
        <header className={classes.side}>
          <a href="#content" className={classes.skip}>
            Skip to content
          </a>
          <Group gap={9} px={6} wrap="nowrap">
            <img src={logo} alt="Tocsin" width={26} height={26} />
            <Box miw={0} className={classes.project}>
              <Text fw={600} lh={1.25} truncate title={project.name}>
                {project.name}
              </Text>
              <Text size="xs" c="dimmed" lh={1.25} truncate>
                {project.target ? `target ${project.target}` : project.environment}
              </Text>
            </Box>
          </Group>
          <nav aria-label="Main" className={classes.nav}>
            {SECTIONS.filter(({ forAdmins }) => viewer.admin || !forAdmins).map(({ label, to, Icon }) => (
              <NavLink key={to} to={to} title={label} className={classes.link}>
                <Icon size={16} aria-hidden />
                <span className={classes.section}>{label}</span>
              </NavLink>
            ))}
          </nav>
          <ViewerMenu isLocal={isLocal} setLocal={choose} />
        </header>
        <main id="content" ref={main} tabIndex={-1} className={classes.main}>
          <Banners />
          <Outlet />
        </main>
      </div>
      <Notifications position="bottom-right" limit={3} notificationMaxHeight={420} />
    </DisplayZone>
  );
}

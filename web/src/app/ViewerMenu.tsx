import { Menu, Text, UnstyledButton, useMantineColorScheme } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { Check, ChevronsUpDown, CircleUser, KeyRound, LogOut } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { answer, api } from "../api/client";
import { useProject, useViewer } from "../api/viewer";
import { notifyFailure } from "../lib/notify";
import { pathPrefix } from "../lib/served";
import { browserZone } from "../lib/zones";
import classes from "./shell.module.css";

const SCHEMES = [
  ["light", "Light"],
  ["dark", "Dark"],
  ["auto", "System"],
] as const;

export function ViewerMenu({
  isLocal,
  setLocal,
}: {
  isLocal: boolean;
  setLocal: (isLocal: boolean) => void;
}) {
  const viewer = useViewer();
  const { version } = useProject();
  const { colorScheme, setColorScheme } = useMantineColorScheme({ keepTransitions: true });
  const logOut = useMutation({
    mutationFn: () => answer(api.POST("/api/v1/logout")),
    onSuccess: () => {
      sessionStorage.clear();
      location.assign(`${pathPrefix}/`);
    },
    onError: (error) => notifyFailure("You are still logged in", error),
  });
  return (
    <Menu position="top-start" width={240} withinPortal={false} floatingStrategy="fixed">
      <Menu.Target>
        <UnstyledButton className={classes.link} aria-label={`${viewer.name}: preferences and account`}>
          <CircleUser size={16} aria-hidden />
          <Text span inherit truncate flex={1} className={classes.section}>
            {viewer.name}
          </Text>
          <ChevronsUpDown size={14} aria-hidden />
        </UnstyledButton>
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Label>Theme</Menu.Label>
        {SCHEMES.map(([scheme, label]) => (
          <Choice
            key={scheme}
            label={label}
            chosen={scheme === colorScheme}
            choose={() => setColorScheme(scheme)}
          />
        ))}
        <Menu.Label>Show times in</Menu.Label>
        <Choice label="UTC" chosen={!isLocal} choose={() => setLocal(false)} />
        <Choice label={<LocalTime />} chosen={isLocal} choose={() => setLocal(true)} />
        <Menu.Divider />
        <Menu.Item component={Link} to="/account" leftSection={<KeyRound size={14} />}>
          Account
        </Menu.Item>
        <Menu.Item leftSection={<LogOut size={14} />} onClick={() => logOut.mutate()}>
          Log out
        </Menu.Item>
        <Menu.Label>Tocsin {version}</Menu.Label>
      </Menu.Dropdown>
    </Menu>
  );
}

function LocalTime() {
  return `Local time (${browserZone()})`;
}

function Choice({ label, chosen, choose }: { label: ReactNode; chosen: boolean; choose: () => void }) {
  return (
    <Menu.Item
      onClick={choose}
      aria-current={chosen}
      leftSection={<Check size={14} visibility={chosen ? "visible" : "hidden"} />}
    >
      {label}
    </Menu.Item>
  );
}

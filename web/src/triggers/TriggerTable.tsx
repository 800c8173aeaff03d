import { Menu } from "@mantine/core";
import { Link2, Trash2 } from "lucide-react";
import { type MouseEvent, type ReactNode, useState } from "react";
import type { Paged } from "../api/queries";
import { PagedTable } from "../components/DataTable";
import { Guarded } from "../components/Guarded";
import { copy } from "../lib/clipboard";
import { paths } from "../lib/paths";
import { pathPrefix } from "../lib/served";
import { useDisplayZone } from "../lib/time";
import { DeleteDialog, useEditDenial } from "./actions";
import { triggerColumns } from "./columns";
import type { Trigger } from "./trigger";
import classes from "./triggers.module.css";

interface Pointed {
  trigger: Trigger;
  left: number;
  top: number;
  focused: Element | null;
}

export function TriggerTable({
  paged,
  showPipeline,
  empty,
}: {
  paged: Paged<Trigger>;
  showPipeline: boolean;
  empty: ReactNode;
}) {
  const zone = useDisplayZone();
  const [pointed, setPointed] = useState<Pointed>();
  const [toDelete, setToDelete] = useState<Trigger>();

  function point(trigger: Trigger, event: MouseEvent) {
    event.preventDefault();
    setPointed({ trigger, left: event.clientX, top: event.clientY, focused: document.activeElement });
  }

  function closeMenu() {
    (pointed?.focused as HTMLElement | null)?.focus();
    setPointed(undefined);
  }

  return (
    <>
      <PagedTable
        label="Triggers"
        className={classes.list}
        paged={paged}
        columns={triggerColumns(zone, showPipeline, setToDelete)}
        rowKey={({ id }) => id}
        rowProps={(trigger) => ({ onContextMenu: (event) => point(trigger, event) })}
        leastRowHeight={showPipeline ? 50 : 46}
        empty={empty}
      />
      {pointed && (
        <RowMenu
          key={`${pointed.left} ${pointed.top}`}
          pointed={pointed}
          onClose={closeMenu}
          onDelete={setToDelete}
        />
      )}
      {toDelete && <DeleteDialog trigger={toDelete} opened onClose={() => setToDelete(undefined)} />}
    </>
  );
}

interface MenuProps {
  pointed: Pointed;
  onClose: () => void;
  onDelete: (trigger: Trigger) => void;
}

function RowMenu({ pointed: { trigger, left, top }, onClose, onDelete }: MenuProps) {
  const denial = useEditDenial(trigger);
  const url = location.origin + pathPrefix + paths.trigger(trigger.pipeline, trigger.id);
  return (
    <Menu opened onClose={onClose} position="bottom-start" offset={2} width={160} hideDetached={false}>
      <Menu.Target>
        <button
          type="button"
          tabIndex={-1}
          aria-label={trigger.name}
          className={classes.pointer}
          style={{ left, top }}
        />
      </Menu.Target>
      <Menu.Dropdown>
        <Menu.Item leftSection={<Link2 size={14} />} onClick={() => copy(url, "URL")}>
          Copy URL
        </Menu.Item>
        <Guarded denial={denial}>
          <Menu.Item color="red" leftSection={<Trash2 size={14} />} onClick={() => onDelete(trigger)}>
            Delete
          </Menu.Item>
        </Guarded>
      </Menu.Dropdown>
    </Menu>
  );
}

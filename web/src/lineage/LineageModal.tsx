import { Modal } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { Suspense, useEffect, useId, useState } from "react";
import { lazyPart } from "../app/lazyPart";
import { LoadingState } from "../components/states";
import { fetchLineage, type Trouble, UnavailableNotice } from "./summary";

const LineageGraph = lazyPart(() => import("./LineageGraph"));

const MOST_RUNS = 500;

interface Props {
  runId: number;
  focus?: Trouble;
  onClose: () => void;
}

/** Mount it to open it. It shows the runs as they were at that moment. */
export function LineageModal({ runId, focus, onClose }: Props) {
  const query = useQuery({
    queryKey: ["lineage snapshot", runId, useId()],
    queryFn: async ({ signal }) => {
      const usual = await fetchLineage(runId, signal);
      return usual.partial ? fetchLineage(runId, signal, MOST_RUNS) : usual;
    },
    staleTime: Number.POSITIVE_INFINITY,
    gcTime: 0,
    meta: { live: false },
  });
  // Mantine returns the focus only from a modal that stays mounted.
  const [opener] = useState(() => document.activeElement as HTMLElement | null);
  useEffect(() => () => opener?.focus(), [opener]);

  return (
    <Modal
      opened
      centered
      onClose={onClose}
      title={`Lineage of run ${runId}`}
      size="min(1240px, 94vw)"
      transitionProps={{ duration: 0 }}
    >
      <Suspense fallback={<LoadingState />}>
        {query.data ? (
          <LineageGraph lineage={query.data} focus={focus} />
        ) : query.error ? (
          <UnavailableNotice error={query.error} retry={query.refetch} />
        ) : (
          <LoadingState />
        )}
      </Suspense>
    </Modal>
  );
}
